//go:build e2e

// Package sequence_test puts one program through random sequences of what users do to a stack, and
// checks after each step what must always hold.
package sequence_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/test/internal/kube"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/test/internal/stack"
)

var (
	// The default three take most steps before their destroy, on a broken stack and on a green one.
	firstSeed = flag.Uint64("sequence.seed", 35, "the seed of the first sequence")
	count     = flag.Uint64("sequence.count", 3, "how many sequences to run, with consecutive seeds")
	length    = flag.Int("sequence.steps", len(steps), "how many steps follow the first update")
)

// world is one stack, and what the test knows about it.
type world struct {
	t     *testing.T
	stack *stack.Stack
	// random makes every choice. None depends on the cluster, so a seed always gives the same steps.
	random *rand.Rand
	story  []string

	// program is what the next update deploys, and released has every program that was green.
	program  definition
	released []definition
	// serving is true from a green update until a destroy.
	serving bool
	// green says that the last operation was an update of all of the program, and passed.
	green bool
	// unguarded says that a fault has gone out with no canary or rollback since the last green update.
	unguarded bool

	data       storedData
	migrations migrationLog
}

func TestMain(m *testing.M) { stack.Main(m, definition.program) }

func TestRandomSequences(t *testing.T) {
	t.Parallel()
	for i := range *count {
		seed := *firstSeed + i
		t.Run(fmt.Sprintf("seed=%d", seed), func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, seed)
			w.take(step{"deploy", (*world).up})
			for _, next := range draw(w.random, *length) {
				w.take(next)
			}
		})
	}
}

func newWorld(t *testing.T, seed uint64) *world {
	w := &world{t: t, random: rand.New(rand.NewPCG(seed, 0)), program: definition{ImageTag: 1, Port: 3000}}
	// Registered first, so that it is printed last.
	t.Cleanup(func() {
		t.Logf("the steps of -sequence.seed=%d -sequence.count=1 -sequence.steps=%d:\n%s", seed, *length, strings.Join(w.story, "\n"))
	})
	w.stack = stack.New(t, stack.InOwnProcess())
	w.program.Namespace, w.program.Canary, w.program.Rollback = w.stack.Namespace, pick(w, true, false), pick(w, true, false)
	t.Logf("it starts with a canary: %t, and a rollback: %t", w.program.Canary, w.program.Rollback)
	w.data.dir = kube.Volume(t, w.stack.Namespace)
	w.newPassword()
	return w
}

// draw deals steps from shuffled decks, so that even a short sequence has every kind.
func draw(random *rand.Rand, length int) (drawn []step) {
	for len(drawn) < length {
		for _, i := range random.Perm(len(steps)) {
			drawn = append(drawn, steps[i])
		}
	}
	return drawn[:length]
}

// take runs one step and the checks. The stack itself searches for leaked secrets.
func (w *world) take(next step) {
	w.story = append(w.story, fmt.Sprintf("%d. %s:", len(w.story), next.name))
	requireKeptAnswering := w.watchWeb()
	next.run(w)
	w.requireNoDataLost()
	w.requireNoSecretInView()
	w.requireNoRepeatedMigration()
	w.requirePodsHaveTheirSources()
	requireKeptAnswering()
}

// note adds a detail to the story of the current step.
func (w *world) note(format string, args ...any) {
	w.story[len(w.story)-1] += " " + fmt.Sprintf(format, args...) + ";"
}

func pick[T any](w *world, choices ...T) T { return choices[w.random.IntN(len(choices))] }
