package rollout_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/rollout"
)

func ExampleWait() {
	config, err := rest.InClusterConfig()
	if err != nil {
		log.Fatal(err)
	}
	err = rollout.Wait(context.Background(), config,
		rollout.Target{Kind: rollout.KindDeployment, Namespace: "shop", Name: "api"},
		rollout.Options{Timeout: 5 * time.Minute, OnProgress: func(line string) { log.Print(line) }})

	var report *rollout.Error
	if errors.As(err, &report) && report.Reason == rollout.ReasonOOMKilled {
		log.Printf("container %s needs more memory", report.Container)
	}
	if err != nil {
		log.Fatal(err)
	}
}

func ExampleWaitForCondition() {
	config, err := rest.InClusterConfig()
	if err != nil {
		log.Fatal(err)
	}
	issued := rollout.Condition{APIVersion: "cert-manager.io/v1", Kind: "Certificate", Namespace: "shop", Name: "api", Type: "Ready"}
	if err := rollout.WaitForCondition(context.Background(), config, issued, rollout.Options{}); err != nil {
		log.Fatal(err)
	}
}

func ExampleJudge() {
	job := &batchv1.Job{Status: batchv1.JobStatus{Conditions: []batchv1.JobCondition{{
		Type: batchv1.JobFailed, Status: corev1.ConditionTrue,
		Reason: "DeadlineExceeded", Message: "Job was active longer than specified deadline",
	}}}}
	verdict, err := rollout.Judge(
		rollout.Target{Kind: rollout.KindJob, Namespace: "shop", Name: "migrate"},
		rollout.Options{},
		rollout.Snapshot{Time: time.Now(), Workload: job})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(verdict.Failed, verdict.Problems[0].Reason)
	fmt.Println(verdict.Problems[0].Message)
	// Output:
	// true JobFailed
	// DeadlineExceeded: Job was active longer than specified deadline
}
