//go:build e2e

package sequence_test

import (
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/configmaps"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/secrets"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/check"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/test/internal/kube"
)

// definition is one version of the program: a Secret, a ConfigMap, the Job "migrate", and after it
// the rolling service "web" and the service "store", which has a volume.
type definition struct {
	Namespace, Password                    string
	Color, Message, Schema, ImageTag, Port int
	// NamedPort renames web's port. Store is the kind of workload that store is.
	Budget, NamedPort bool
	Store             storeKind
	// Canary and Soak are for web, and Rollback is for both services. Hold is how long the canary takes traffic.
	Canary, Soak, Rollback bool
	Hold                   time.Duration
	Fault                  fault
}

type storeKind int

const (
	deployment storeKind = iota
	// emptySet would leave the data behind, and setWithData mounts the Deployment's claim.
	emptySet
	setWithData
)

// fault breaks one workload. The zero value breaks none.
type fault struct{ Workload, Symptom string }

// The symptoms are what a failed update must say.
const (
	crash        = "cannot log in with [secret]"
	missingImage = "ImageNotFound"
	wrongAnswer  = "check GET /env/ANSWER failed"
	// wrongCheck changes only the query of a check.
	wrongCheck = "check GET /file failed"
)

func (d definition) has(workload, symptom string) bool { return d.Fault == fault{workload, symptom} }

func (d definition) image(name string) pulumi.String {
	if d.has(name, missingImage) {
		return "localhost:5000/app:missing"
	}
	return pulumi.String(fmt.Sprintf("localhost:5000/app:%d", d.ImageTag))
}

func (d definition) addFault(name string, b *servicedeploy.ServiceDeployment) {
	if d.has(name, crash) {
		b.WithCommand("/bin/app", "exit", "3", "0", "cannot log in with $(PASSWORD)")
	} else if d.has(name, wrongAnswer) {
		b.WithEnv("ANSWER", pulumi.String("$(PASSWORD)"))
	}
}

// serving is what both services have.
func (d definition) serving(b *servicedeploy.ServiceDeployment) {
	b.WithPort(d.Port).WithHealthCheck("/healthz").WithChecks(check.HTTP("/env/ANSWER").Status(http.StatusNotFound))
	if d.Rollback {
		b.WithRollback()
	}
}

func number(n int) pulumi.String { return pulumi.String(strconv.Itoa(n)) }

func (d definition) program() pulumi.RunFunc {
	ns := pulumi.String(d.Namespace)
	return func(ctx *pulumi.Context) error {
		db, err := secrets.New("db", pulumi.StringMap{"password": pulumi.String(d.Password)}).InNamespace(ns).Deploy(ctx)
		if err != nil {
			return err
		}
		config, err := configmaps.New("config", pulumi.StringMap{"color": number(d.Color)}).InNamespace(ns).Deploy(ctx)
		if err != nil {
			return err
		}
		workload := func(name string, own func(*servicedeploy.ServiceDeployment)) *servicedeploy.ServiceDeployment {
			b := servicedeploy.New(name, d.image(name)).InNamespace(ns).WithSecret("PASSWORD", db.Key("password")).With(own)
			d.addFault(name, b)
			return b
		}
		migrate, err := workload("migrate", func(b *servicedeploy.ServiceDeployment) {
			b.WithCommand("true").WithEnv("SCHEMA", number(d.Schema))
		}).DeployAsJob(ctx)
		if err != nil {
			return err
		}
		_, webErr := workload("web", func(b *servicedeploy.ServiceDeployment) {
			// Clients keep their address while the container's port changes.
			b.WithServicePort(80).WithEnv("MESSAGE", number(d.Message)).WithConfig("COLOR", config.Key("color"))
			b.WithEnv("TOKEN", pulumi.ToSecret(pulumi.String(d.Password)).(pulumi.StringOutput))
			if d.has("web", wrongCheck) {
				b.WithChecks(check.HTTP("/file?path=/nothing"))
			} else {
				b.WithChecks(check.HTTP("/file?path=/etc/hosts"))
			}
			if d.NamedPort {
				b.WithPortName("web")
			}
			if d.Budget {
				b.WithPDB()
			}
			if d.Canary {
				b.WithCanary(servicedeploy.Step{Percent: 50, Hold: d.Hold})
			}
			if d.Soak {
				b.WithSoak(time.Second)
			}
		}).With(d.serving).DependsOn(migrate).Deploy(ctx)
		storage := servicedeploy.Storage{Size: "1Gi", Class: d.Namespace, MountPath: "/data"}
		if d.Store == setWithData {
			storage = servicedeploy.Storage{ExistingClaim: pulumi.String("store-data"), MountPath: "/data"}
		}
		store := workload("store", func(b *servicedeploy.ServiceDeployment) {
			b.WithDrainDelay(0).WithStorage(storage).WithCommand(kube.OneWriter...)
		}).With(d.serving).DependsOn(migrate)
		var storeErr error
		if d.Store == deployment {
			_, storeErr = store.Deploy(ctx)
		} else {
			_, storeErr = store.DeployAsStatefulSet(ctx)
		}
		return errors.Join(webErr, storeErr)
	}
}

// answers maps each service and variable to the value that a green update must serve.
func (d definition) answers() map[[2]string]string {
	all := map[[2]string]string{{"web", "MESSAGE"}: strconv.Itoa(d.Message), {"web", "COLOR"}: strconv.Itoa(d.Color)}
	all[[2]string{"web", "TOKEN"}] = d.Password
	for _, service := range []string{"web", "store"} {
		all[[2]string{service, "PASSWORD"}] = d.Password
		all[[2]string{service, "PORT"}] = strconv.Itoa(d.Port)
		all[[2]string{service, "LAB_IMAGE"}] = fmt.Sprintf("app:%d", d.ImageTag)
	}
	return all
}
