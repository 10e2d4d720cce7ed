package main

import (
	"testing"

	"github.com/stretchr/testify/assert"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/deploytest"
)

func TestWebIsHealthChecked(t *testing.T) {
	stack := deploytest.Run(t, program)
	web := deploytest.Get[appsv1.Deployment](t, stack, "web")
	assert.Equal(t, "/", web.Spec.Template.Spec.Containers[0].ReadinessProbe.HTTPGet.Path)
}

func TestTheDatabaseURLIsNowhereInPlainText(t *testing.T) {
	stack := deploytest.Run(t, program)
	assert.Equal(t, deploytest.Masked, string(deploytest.Get[corev1.Secret](t, stack, "db").Data["url"]))
	assert.NotContains(t, stack.YAML(), "postgres://")
}

func TestAPreviewKnowsTheURL(t *testing.T) {
	stack := deploytest.Run(t, program, deploytest.Preview(), deploytest.Config(map[string]string{"namespace": "shop"}))
	assert.Equal(t, "http://web.shop.svc.cluster.local:3000", stack.Output(t, "url"))
}
