package schedule_test

import (
	"fmt"
	"log"
	"time"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/schedule"
)

func ExampleParse() {
	nightly, err := schedule.Parse("0 3 * * *", "Europe/Berlin")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(nightly.Next(time.Date(2026, time.July, 1, 12, 0, 0, 0, time.UTC)))
	// Output: 2026-07-02 01:00:00 +0000 UTC
}
