// Package secrets makes Kubernetes Secrets for pods to read, and refers to those that exist.
//
// Every value becomes a Pulumi secret, whether it was given as plain text or as an output. A
// Secret is immutable and auto-named: changing a value makes a new Secret, rolls the pods that use
// it, and deletes the old one only after they are ready.
//
// A [Ref] names one key. Binding a key that the Secret lacks, or a Secret from another namespace,
// is an error at preview. With a named key type, using another Secret's key does not compile.
package secrets
