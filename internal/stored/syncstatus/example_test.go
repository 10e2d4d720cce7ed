package syncstatus_test

import (
	"fmt"
	"log"
	"strings"
	"time"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/stored/syncstatus"
)

func ExampleMarshal() {
	at := time.Date(2026, time.July, 1, 12, 0, 0, 5e8, time.UTC)
	data, err := syncstatus.Marshal(syncstatus.Status{Status: "True", Details: syncstatus.Details{
		Reason: "Succeeded", Message: "ok", ObservedGeneration: 3,
		LastTransition: at, LastSync: at, LastSuccess: at, NextSync: at.Add(time.Minute),
	}})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(strings.ReplaceAll(string(data), `,"last`, ",\n\"last"))
	// Output:
	// {"type":"SYNCHRONIZED","status":"True","reason":"Succeeded","message":"ok","observedGeneration":3,
	// "lastTransitionTime":"2026-07-01T12:00:00Z",
	// "lastSyncTime":"2026-07-01T12:00:00.5Z",
	// "lastSuccessTime":"2026-07-01T12:00:00.5Z","nextSyncTime":"2026-07-01T12:01:00.5Z"}
}
