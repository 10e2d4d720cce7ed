package waitopts

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestLimits(t *testing.T) {
	assert.Equal(t, Limits{
		Timeout: 10 * time.Minute, Grace: 20 * time.Second, UnschedulableGrace: Forever, ProbeGrace: Forever,
		Settle: 5 * time.Second, ToleratedRestarts: 1,
	}, Options{}.Limits())
	off := Options{Timeout: None, Grace: None, UnschedulableGrace: None, ProbeGrace: None, Settle: None, ToleratedRestarts: None}
	assert.NoError(t, off.Validate())
	assert.Equal(t, Limits{Timeout: Forever}, off.Limits())
}

func TestValidateNamesEveryField(t *testing.T) {
	assert.EqualError(t, Options{Grace: -time.Second, ToleratedRestarts: -2}.Validate(),
		"set Options.Grace to a positive duration, zero for the default or rollout.None, not -1s\n"+
			"set Options.ToleratedRestarts to a positive count, zero for the default or rollout.None, not -2")
}

func TestMostLenient(t *testing.T) {
	a := Options{
		Timeout: time.Minute, Grace: time.Hour, ProbeGrace: time.Hour, UnschedulableGrace: None, Settle: None,
		Mask: []string{"a"}, KnownSecrets: map[string][]string{"db": {"x"}},
	}
	b := Options{UnschedulableGrace: time.Second, ToleratedRestarts: 5, Mask: []string{"b"}, KnownSecrets: map[string][]string{"db": {"y"}}}
	assert.Equal(t, Options{
		Grace: time.Hour, UnschedulableGrace: time.Second, ToleratedRestarts: 5,
		Mask: []string{"a", "b"}, KnownSecrets: map[string][]string{"db": {"x", "y"}},
	}, MostLenient(a, b))
	assert.Equal(t, []string{"x"}, a.KnownSecrets["db"], "the arguments stay as they are")
	a.Mask, a.KnownSecrets = nil, nil
	assert.Equal(t, MostLenient(a, b).Limits(), MostLenient(b, a).Limits())
	assert.NotNil(t, MostLenient(a, Options{OnProgress: func(string) {}}).OnProgress)
}
