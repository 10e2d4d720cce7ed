// Package opaque lets a public type wrap an internal one, so that the library's own packages can
// reach inside it and users cannot.
package opaque

// Sealed holds a T that never changes. A public value type is declared as one, and so exports
// nothing of T.
type Sealed[T any] struct{ value T } //nolint:unused // Wrap and Value reach it through their constraint.

// Wrap returns value as the public type S.
func Wrap[S ~struct{ value T }, T any](value T) S { return S{value: value} }

// Value returns a copy of what sealed holds.
func Value[S ~struct{ value T }, T any](sealed S) T { return struct{ value T }(sealed).value }

// Box holds a builder's state, which may include secrets. A public builder is declared as one. Package fmt can
// follow one pointer but never two, so printing a builder shows nothing of its state.
type Box[T any] struct{ state **T }

// New returns a builder of the public type B.
func New[B ~struct{ state **T }, T any](state T) *B { return Over[B](&state) }

// Over returns a builder of the public type B whose calls change state itself, so that one builder can pass calls to another.
func Over[B ~struct{ state **T }, T any](state *T) *B { return &B{state: &state} }

// State returns what builder holds. A nil builder has a zero T that nothing else sees, so chained
// calls on it do not panic and its final call reports the missing name.
func State[B ~struct{ state **T }, T any](builder *B) *T {
	if builder == nil {
		return new(T)
	}
	if Box[T](*builder).state == nil {
		*builder = B{state: new(new(T))}
	}
	return *Box[T](*builder).state
}
