LAB := test/lab/lab

# Extra flags for `go test`, such as TESTFLAGS='-v -run TestName'.
TESTFLAGS ?=
ifndef E2E
E2E := ./test/e2e/... ./test/internal/... ./test/nodes
# A metrics server would set off the autoscalers of the other tests, and the soak fills the machine.
ALONE := ./test/chaos ./test/controllers
endif

# Pulumi's generated SDK is most of the build, and compiles faster without optimising.
RACE := -race -gcflags='github.com/pulumi/pulumi-kubernetes/sdk/...=-dwarf=false -N -l'

.PHONY: help test compile-for-tests e2e chaos lint demo apicheck bench

help:
	@echo 'make test                  unit tests, with the race detector'
	@echo 'make e2e                   tests against a real engine and a local cluster (Debian, root)'
	@echo 'make chaos [SEED=<number>] 63 releases while nodes drain and API requests fail (Debian, root)'
	@echo 'make lint                  golangci-lint'
	@echo 'make demo                  deploy the quickstart to a throwaway local cluster (Debian, root)'
	@echo 'make demo CONTEXT=<name>   the same, with that kubectl context and your Pulumi login'
	@echo 'make apicheck [BASE=<rev>] fail on an API break since the last release, or that commit, that CHANGELOG.md does not name'
	@echo 'make bench [CASES=<names>] the library beside plain Pulumi, Helm and kubectl (Debian, root)'

# Vet is off in both because lint runs it, and here it would analyse every dependency again.
test:
	go test $(RACE) -vet=off $(TESTFLAGS) ./...

compile-for-tests:
	go build $(RACE) ./...

# The lab has no network, and one test fetches the library as a user would, from the module cache.
e2e:
	go mod download
	$(LAB) setup nodes metrics traefik helm
	$(LAB) run go test -tags e2e -vet=off -count=1 -parallel 4 -timeout 60m $(E2E) $(TESTFLAGS)
	$(if $(ALONE),$(LAB) run go test -tags e2e -vet=off -count=1 -p 1 $(ALONE) $(TESTFLAGS))

chaos: SEED = 1
chaos: ROUNDS = 7
chaos:
	$(LAB) setup nodes
	$(LAB) run go test -tags e2e -vet=off -count=1 -timeout 0 -v ./test/chaos -chaos.seed $(SEED) -chaos.rounds $(ROUNDS) $(TESTFLAGS)

lint:
	$(LAB) tool golangci-lint run
	cd test/lab/tools/gohost && ../../lab tool golangci-lint run

# A CONTEXT that merely sits in the environment must not send the demo to a real cluster.
demo:
ifeq ($(origin CONTEXT),command line)
	@test/lab/demo '$(CONTEXT)'
else
	@$(LAB) run test/lab/demo lab
endif

apicheck: BASE = $(shell cat test/last-release)
apicheck:
	@test/lab/apicheck-test
	@test/lab/apicheck '$(BASE)'

# docs/benchmarks.md describes the cases.
BENCHMARKS := mocks growth build chain pulls scale update failures releases group
bench: CASES = $(BENCHMARKS)
bench: RUNS = 5
bench:
	$(if $(filter-out $(BENCHMARKS),$(CASES)),$(error CASES takes some of: $(BENCHMARKS)))
	$(LAB) setup helm
	$(LAB) run go test -tags e2e -vet=off -timeout 0 ./test/bench -run '^$$' -benchtime $(RUNS)x \
		-bench "(?i)^Benchmark($$(echo $(CASES) | tr ' ' '|'))$$" $(TESTFLAGS)
