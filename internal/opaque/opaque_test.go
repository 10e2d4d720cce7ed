package opaque

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
)

type (
	state   struct{ text string }
	builder Box[state]
	value   Sealed[state]
)

func TestSealedValuesCompareByContent(t *testing.T) {
	assert.True(t, Wrap[value](state{"a"}) == Wrap[value](Value(Wrap[value](state{"a"}))))
	assert.Zero(t, Value(value{}))
}

func TestZeroBoxKeepsChangesAndNilBoxDropsThem(t *testing.T) {
	var zero builder
	State(&zero).text = "kept"
	assert.Equal(t, "kept", State(&zero).text)

	State((*builder)(nil)).text = "dropped"
	assert.Empty(t, State((*builder)(nil)).text)
}

func TestNoVerbPrintsABox(t *testing.T) {
	b := New[builder](state{"hunter2"})
	for _, verb := range []string{"%v", "%+v", "%#v", "%s", "%q", "%d", "%t"} {
		assert.NotContains(t, fmt.Sprintf(verb, []any{b, *b}), "hunter2", verb)
	}
}
