//go:build e2e

// The program of the upgrade tests. It is also compiled against earlier releases, so it may use only
// what their public APIs have too. The stack config says what it deploys:
//
//	namespace, password  required; the password is a secret
//	workloads            names from the table below, separated by spaces
//	port                 the port of every server; 3000 by default
//	recreate             true gives web the Recreate strategy
//	minAvailable         a number gives web's disruption budget a minimum, in place of the default maximum
//	schedule             of the CronJob; @yearly by default
//	argument             of the Job inline-job; "same" by default
//
// A service with storage needs a volume of the class <namespace>-<name>.
package main

import (
	"cmp"
	"fmt"
	"strings"

	pappsv1 "github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/apps/v1"
	pmetav1 "github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/meta/v1"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi/config"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/podbuilder"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/secrets"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/rollout"
)

const image = pulumi.String("localhost:5000/app:1")

var workloads = map[string]func(p program, name string) error{
	"web":        program.web,
	"kept":       func(p program, name string) error { return p.withStorage(name, false) },
	"disposable": func(p program, name string) error { return p.withStorage(name, true) },
	"migrate":    func(p program, name string) error { return p.job(name, servicedeploy.WaitByGate) },
	"report":     program.cronJob,
	"gated":      program.gated,

	"inline":        program.inline,
	"guarded":       program.guarded,
	"inline-job":    program.inlineJob,
	"awaited-job":   func(p program, name string) error { return p.job(name, servicedeploy.WaitByProvider) },
	"unwatched-job": func(p program, name string) error { return p.job(name, servicedeploy.WaitNever) },
}

type program struct {
	ctx       *pulumi.Context
	config    *config.Config
	namespace pulumi.String
	port      int
	password  secrets.Ref
}

func main() {
	pulumi.Run(func(ctx *pulumi.Context) error {
		cfg := config.New(ctx, "")
		p := program{ctx: ctx, config: cfg, namespace: pulumi.String(cfg.Require("namespace")), port: cmp.Or(cfg.GetInt("port"), 3000)}
		db, err := secrets.New("db", pulumi.StringMap{"password": cfg.RequireSecret("password")}).InNamespace(p.namespace).Deploy(ctx)
		if err != nil {
			return err
		}
		p.password = db.Key("password")
		for name := range strings.FieldsSeq(cfg.Require("workloads")) {
			deploy, ok := workloads[name]
			if !ok {
				return fmt.Errorf("there is no workload %q", name)
			}
			if err := deploy(p, name); err != nil {
				return err
			}
		}
		return nil
	})
}

func (p program) service(name string) *servicedeploy.ServiceDeployment {
	return servicedeploy.New(name, image).InNamespace(p.namespace).
		WithSecret("PASSWORD", p.password).WithPort(p.port).WithHealthCheck("/healthz").WithDrainDelay(0)
}

func (p program) web(name string) error {
	web := p.service(name).WithReplicas(2).WithPDB()
	if p.config.GetBool("recreate") {
		web.WithRecreate()
	}
	if pods := p.config.GetInt("minAvailable"); pods > 0 {
		web.WithPDBMinAvailable(pods)
	}
	_, err := web.Deploy(p.ctx)
	return err
}

func (p program) withStorage(name string, deleteWithService bool) error {
	_, err := p.service(name).WithStorage(servicedeploy.Storage{
		Size: "1Gi", Class: string(p.namespace) + "-" + name, MountPath: "/data", DeleteWithService: deleteWithService,
	}).Deploy(p.ctx)
	return err
}

func (p program) job(name string, wait servicedeploy.Wait) error {
	_, err := servicedeploy.New(name, image).InNamespace(p.namespace).
		WithSecret("PASSWORD", p.password).WithCommand("true").WithWait(wait).DeployAsJob(p.ctx)
	return err
}

func (p program) inline(name string) error {
	_, err := p.service(name).WithEnv("TOKEN", p.config.RequireSecret("password")).Deploy(p.ctx)
	return err
}

// guarded has a secret variable, until a broken release drops it.
func (p program) guarded(name string) error {
	service := p.service(name).WithRecreate()
	if p.config.GetBool("broken") {
		service.WithCommand("false")
	} else {
		service.WithEnv("TOKEN", p.config.RequireSecret("password"))
	}
	// The first release has no such call.
	if safe, has := any(service).(interface {
		WithRollback() *servicedeploy.ServiceDeployment
	}); has {
		safe.WithRollback()
	}
	_, err := service.Deploy(p.ctx)
	return err
}

func (p program) inlineJob(name string) error {
	password := p.config.RequireSecret("password")
	_, err := servicedeploy.New(name, image).InNamespace(p.namespace).WithEnv("TOKEN", password).
		WithCommand("true").WithArgs(password, pulumi.String(cmp.Or(p.config.Get("argument"), "same"))).DeployAsJob(p.ctx)
	return err
}

func (p program) cronJob(name string) error {
	_, err := servicedeploy.New(name, image).InNamespace(p.namespace).
		WithSecret("PASSWORD", p.password).WithCommand("true").
		DeployAsCronJob(p.ctx, servicedeploy.Schedule{Cron: cmp.Or(p.config.Get("schedule"), "@yearly")})
	return err
}

func (p program) gated(name string) error {
	template, err := podbuilder.New(name).WithContainer(podbuilder.NewContainer(name, image).
		WithEnv("PORT", pulumi.Sprintf("%d", p.port)).WithPort("http", p.port).WithHealthCheck("/healthz")).Template()
	if err != nil {
		return err
	}
	_, err = servicedeploy.DeployGated(p.ctx, name, pappsv1.NewDeployment, &pappsv1.DeploymentArgs{
		Metadata: pmetav1.ObjectMetaArgs{Name: pulumi.String(name), Namespace: p.namespace},
		Spec: pappsv1.DeploymentSpecArgs{
			Selector: pmetav1.LabelSelectorArgs{MatchLabels: pulumi.StringMap{"app": pulumi.String(name)}},
			Template: template,
		},
	}, rollout.Options{})
	return err
}
