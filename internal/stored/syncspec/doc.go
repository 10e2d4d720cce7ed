// Package syncspec reads and writes the annotations that say when an object is synced.
//
// The stored format, under a prefix that is "sync.servicedeploy" by default:
//
//	<prefix>/enabled    "true" or "false"; absent is false
//	<prefix>/period     "30s", "1h30m", "1.5h", "2d"; absent is one minute, unless there is a schedule
//	<prefix>/schedule   cron, as in a CronJob
//	<prefix>/time-zone  the schedule's IANA zone; absent is UTC
//	<prefix>/policy     "observe" or "apply"; absent is observe
package syncspec
