# Every recipe runs on the pinned Node and control plane, whatever is on PATH.
export PATH := $(CURDIR)/.tools/env/bin:$(CURDIR)/node_modules/.bin:$(PATH)
NODE := .tools/env/bin/node
BIN := node_modules/.bin
INTEGRATION := $(BIN)/vitest run --project integration

.DEFAULT_GOAL := help
.NOTPARALLEL:
.PHONY: help tools build crds manifests lint types test test-unit test-integration test-upstream test-oracle test-k3s test-kind test-behaviour test-chaos test-swap test-peers soak bench bench-core bench-replay bench-forecast bench-worst bench-agreement bench-autoscaled bench-cli demo dev clean

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / { printf "  %-18s %s\n", $$1, $$2 }' Makefile

tools: ## Install the pinned Node, etcd, Kubernetes, Helm and npm packages under this checkout
	@hack/install-tools

build: tools ## Compile to dist/, for hack/berth
	.tools/env/bin/npm run --silent build
	chmod +x dist/cli/bin.js

crds: tools ## Generate crds/ from src/api
	$(NODE) hack/generate-crds.ts

manifests: crds ## Generate crds/, the chart's values.schema.json and deploy/berth.yaml
	$(NODE) hack/generate-manifests.ts

lint: tools ## Check format and lint rules
	$(BIN)/biome check .

types: tools ## Check types
	$(BIN)/tsc --noEmit
	$(BIN)/tsc --project hack

test: lint types test-unit test-integration test-upstream ## Run lint, types, unit and integration tests

test-unit: tools ## Run the unit tests (ARGS go to vitest)
	$(BIN)/vitest run --project unit $(ARGS)

test-integration: tools ## Run the integration tests on a local control plane (ARGS go to vitest)
	$(INTEGRATION) $(ARGS)

test-upstream: tools ## Run the core integration tests on Kueue's CRDs, if BERTH_UPSTREAM is set
ifneq ($(BERTH_UPSTREAM),)
	BERTH_CRDS=upstream $(INTEGRATION) test/integration/core
else
	@echo "Skipped the run on Kueue's CRDs: BERTH_UPSTREAM is not set."
endif

test-oracle: tools ## Compare the fit engine with kube-scheduler on 5,000 cases (CASES, and SEED for the first cluster)
	BERTH_ORACLE_CASES=$(or $(CASES),5000) BERTH_ORACLE_SEED=$(SEED) $(INTEGRATION) test/integration/oracle.test.ts $(ARGS)

test-k3s: tools ## Run the integration tests on k3s in Docker
	@docker info >/dev/null 2>&1 || { echo 'The k3s tests need Docker, and `docker info` fails: start Docker, or run `make test`.' >&2; exit 1; }
	BERTH_BACKEND=k3s $(INTEGRATION) $(ARGS)

test-kind: tools ## Run the integration tests on the cluster in KUBECONFIG, or else on a new kind cluster
	@hack/with-cluster env BERTH_BACKEND=existing $(INTEGRATION) $(ARGS)

test-behaviour: tools ## Do to jobs of every kind what users do, and judge by pods (SEED, ROUNDS, KINDS, PATIENCE, RELEASE)
	$(NODE) test/behaviour/main.ts

test-chaos: test-behaviour ## Run test-behaviour, then inject seeded faults under a stream of Jobs and check that nothing is lost
	$(NODE) test/chaos/main.ts

test-swap: tools ## Swap the real Kueue and Berth under live jobs (needs KUEUE_BIN and BERTH_UPSTREAM; SWAPS, CASES)
	$(NODE) test/swap/main.ts

test-peers: tools ## Run scenarios against real operators and autoscalers (needs JOBSET_BIN, KARPENTER_BIN or others)
	BERTH_OPERATORS=real $(INTEGRATION) --reporter=verbose test/peers $(ARGS)

soak: tools ## Run a long stream of Jobs and check that memory stays flat
	$(NODE) test/chaos/soak.ts

bench: build ## Measure Berth on a control plane (SCENARIOS, SUBJECTS, CASES, SCALE; KUEUE_BIN adds Kueue, BASELINE another build)
	$(NODE) test/bench/main.ts

bench-core: tools ## Measure the core alone, in memory
	$(NODE) test/bench/core/main.ts

bench-forecast: tools ## Measure how right and how fast estimates are (PARTS, SAMPLES, DAYS, NODES)
	$(NODE) test/bench/forecast/main.ts

bench-replay: tools ## Replay a trace, for the simulator's speed and to compare policies (needs BERTH_UPSTREAM; PARTS, ROWS, NODES)
	$(NODE) test/bench/replay/main.ts

bench-worst: tools ## Search for the inputs that hold the core longest (SEED, CASES, LIMIT, PROFILE; INPUT replays one)
	$(NODE) test/bench/worst/main.ts

bench-agreement: tools ## Compare the simulator with Berth on a control plane, on seeded streams of Jobs (SEEDS)
	$(NODE) test/bench/agreement/main.ts

bench-autoscaled: build ## Run a stream of gangs under the real autoscalers, beside Kueue (AUTOSCALERS, SETUPS, SEED)
	$(NODE) test/bench/autoscaled.ts

bench-cli: build ## Measure the commands on a large cluster, beside kubectl
	$(NODE) test/bench/cli.ts

demo: tools ## Watch three Jobs wait for quota and nodes on a real control plane
	@$(NODE) hack/demo.ts

dev: tools ## Keep such a cluster up for kubectl (BARE=1: without Berth, CRDs and nodes)
	@$(NODE) hack/dev.ts $(if $(filter-out 0,$(BARE)),--bare)

clean: ## Remove build output (the tools stay in .tools/ and node_modules/)
	rm -rf dist coverage .dev
