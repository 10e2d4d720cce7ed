package monopod

import (
	"slices"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/pod"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/plan"
)

// movePorts gives each member that left a port at its default the next free one. The member reads it
// from PORT or METRICS_PORT, and its Service keeps its port. members is sorted by name.
func movePorts(members []*member) {
	taken := map[int]bool{}
	var movables []*int
	for _, m := range members {
		network, fixed := &m.def.Network, fixedPorts(&m.def)
		claim := func(number int, isDefault bool) *int {
			if isDefault && !slices.Contains(fixed, number) {
				movables = append(movables, &number)
			} else {
				taken[number] = true
			}
			return &number
		}
		if !network.Worker {
			network.ServicePort = new(m.def.Address().Port)
			network.Port = claim(network.ListenPort(), network.Port == nil && !m.def.SetsEnv("PORT"))
		}
		if metrics := network.Metrics; metrics != nil {
			network.Metrics = &plan.Metrics{Path: metrics.Path,
				Port: claim(metrics.ListenPort(), metrics.Port == nil && !m.def.SetsEnv("METRICS_PORT"))}
		}
		for _, number := range fixed {
			taken[number] = true
		}
	}
	reached := map[int]int{} // How far the search from each default has come.
	for _, port := range movables {
		from := *port
		for *port = max(from, reached[from]); taken[*port]; {
			*port++
		}
		taken[*port], reached[from] = true, *port
	}
}

// fixedPorts are the numbers that the user wrote down, and that the service therefore expects.
func fixedPorts(d *plan.Definition) []int {
	var numbers []int
	add := func(number *int) {
		if number != nil {
			numbers = append(numbers, *number)
		}
	}
	add(d.Network.ProbePort)
	if !d.Network.Worker {
		add(d.Network.Port)
	}
	if d.Network.Metrics != nil {
		add(d.Network.Metrics.Port)
	}
	for _, part := range append([]pod.Part{{Container: d.Main}}, d.Pod.Parts...) {
		for _, port := range part.Container.Ports {
			add(&port.Number)
		}
		for _, probe := range []*pod.Probe{part.Container.Liveness, part.Container.Readiness, part.Container.Startup} {
			if probe != nil {
				add(probe.Port)
			}
		}
	}
	return numbers
}
