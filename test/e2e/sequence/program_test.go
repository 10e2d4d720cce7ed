//go:build e2e

package sequence_test

import (
	"errors"
	"fmt"
	"strconv"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/configmaps"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/secrets"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy"
)

// definition is one version of the program: a Secret, a ConfigMap, the Job "migrate", and after it
// the rolling service "web" and the service "store", which has a volume.
type definition struct {
	password                               string
	color, message, schema, imageTag, port int
	budget                                 bool
	fault                                  fault
}

// fault breaks one workload. The zero value breaks none.
type fault struct {
	workload string
	// missingImage takes the place of a crash.
	missingImage bool
}

const lastWords = "cannot log in with"

// symptom is what a failed update must say.
func (f fault) symptom() string {
	if f.missingImage {
		return "ImageNotFound"
	}
	return lastWords + " [secret]"
}

func (f fault) apply(name string, b *servicedeploy.ServiceDeployment) {
	if f.workload == name && !f.missingImage {
		b.WithCommand("/bin/app", "exit", "3", "0", lastWords+" $(PASSWORD)")
	}
}

func (d definition) image(name string) pulumi.String {
	if d.fault.workload == name && d.fault.missingImage {
		return "localhost:5000/app:missing"
	}
	return pulumi.String(fmt.Sprintf("localhost:5000/app:%d", d.imageTag))
}

func number(n int) pulumi.String { return pulumi.String(strconv.Itoa(n)) }

func (d definition) in(namespace string) pulumi.RunFunc {
	ns := pulumi.String(namespace)
	return func(ctx *pulumi.Context) error {
		db, err := secrets.New("db", pulumi.StringMap{"password": pulumi.String(d.password)}).InNamespace(ns).Deploy(ctx)
		if err != nil {
			return err
		}
		config, err := configmaps.New("config", pulumi.StringMap{"color": number(d.color)}).InNamespace(ns).Deploy(ctx)
		if err != nil {
			return err
		}
		workload := func(name string, own func(*servicedeploy.ServiceDeployment)) *servicedeploy.ServiceDeployment {
			b := servicedeploy.New(name, d.image(name)).InNamespace(ns).WithSecret("PASSWORD", db.Key("password")).With(own)
			d.fault.apply(name, b)
			return b
		}
		migrate, err := workload("migrate", func(b *servicedeploy.ServiceDeployment) {
			b.WithCommand("true").WithEnv("SCHEMA", number(d.schema))
		}).DeployAsJob(ctx)
		if err != nil {
			return err
		}
		_, webErr := workload("web", func(b *servicedeploy.ServiceDeployment) {
			// Clients keep their address while the container's port changes.
			b.WithPort(d.port).WithServicePort(80).WithEnv("MESSAGE", number(d.message)).WithConfig("COLOR", config.Key("color"))
			if d.budget {
				b.WithPDB()
			}
		}).WithHealthCheck("/healthz").DependsOn(migrate).Deploy(ctx)
		_, storeErr := workload("store", func(b *servicedeploy.ServiceDeployment) {
			b.WithPort(d.port).WithDrainDelay(0).WithStorage(servicedeploy.Storage{Size: "1Gi", Class: namespace, MountPath: "/data"})
		}).WithHealthCheck("/healthz").DependsOn(migrate).Deploy(ctx)
		return errors.Join(webErr, storeErr)
	}
}

// answers maps each service and variable to the value that a green update must serve.
func (d definition) answers() map[[2]string]string {
	all := map[[2]string]string{{"web", "MESSAGE"}: strconv.Itoa(d.message), {"web", "COLOR"}: strconv.Itoa(d.color)}
	for _, service := range []string{"web", "store"} {
		all[[2]string{service, "PASSWORD"}] = d.password
		all[[2]string{service, "PORT"}] = strconv.Itoa(d.port)
		all[[2]string{service, "LAB_IMAGE"}] = fmt.Sprintf("app:%d", d.imageTag)
	}
	return all
}
