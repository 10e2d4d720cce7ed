// Package syncspec reads and writes the annotations that say when an object is synced.
// Users know its Spec as syncer.Spec. It is apart from syncer so that the builder need not link the sync loop.
package syncspec
