// Package opaque lets a public type wrap an internal one, so that the library's own packages can
// reach inside it and users cannot.
package opaque

// Box holds a T. A public type is declared as a Box, and so exports nothing of T.
type Box[T any] struct{ value T }

// Wrap returns value as the public type B.
func Wrap[B ~struct{ value T }, T any](value T) B { return B{value: value} }

// Value returns a copy of what box holds.
func Value[B ~struct{ value T }, T any](box B) T { return struct{ value T }(box).value }

// Open returns what box holds. A nil box opens to a zero T that nothing else sees, so chained
// calls on a nil builder do not panic and its final call reports the missing name.
func Open[T any](box *Box[T]) *T {
	if box == nil {
		return new(T)
	}
	return &box.value
}
