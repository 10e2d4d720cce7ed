package syncspec_test

import (
	"fmt"
	"time"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/stored/syncspec"
)

func ExampleSpec_Annotations() {
	fmt.Println(syncspec.Spec{Enabled: true, Period: 90 * time.Minute}.Annotations(""))
	// Output: map[sync.servicedeploy/enabled:true sync.servicedeploy/period:1h30m] <nil>
}
