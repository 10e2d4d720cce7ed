// Package release holds the steps that run on the cluster around Pulumi's writes. It knows nothing of Pulumi's SDK.
package release
