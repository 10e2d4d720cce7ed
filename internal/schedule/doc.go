// Package schedule reads cron schedules as Kubernetes reads a CronJob's, with the same parser.
//
// Across a daylight-saving change, a time of day that does not exist is skipped and one that exists
// twice fires twice. The zone database is linked in, so zones work on a machine without zone files.
package schedule
