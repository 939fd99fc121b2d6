CARGO ?= cargo
CARGO_TARGET_DIR ?= target
IMAGE ?= kadenz:dev
# The commit of the last release. What it stored must open in this build.
RELEASED := 02d6075
TOOLS ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/kadenz/tools

# Cluster tests mostly wait, so more of them run at once than a small machine has cores.
RUST_TEST_THREADS ?= 4

export CARGO CARGO_TARGET_DIR TOOLS RUST_TEST_THREADS
export PATH := $(TOOLS):$(PATH)

SCRIPTS := .ci/run $(wildcard scripts/*.sh)

.PHONY: help tools test lint docs demo conformance compat chaos bench dist image e2e-prepare e2e-kind

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / { printf "  make %-13s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

tools: ## Fetch the programs that the tests run, into a cache folder
	@scripts/tools.sh helm helmfile kustomize kubectl sops docker-registry
	@scripts/sshd.sh
	@scripts/chromium.sh

test: tools ## Run the unit tests, and the cluster tests in a sandbox
	$(CARGO) test --locked --workspace --no-fail-fast

lint: ## Check formatting, and lint the Rust code, the web page, the scripts and the workflows
	@scripts/tools.sh shellcheck actionlint
	$(CARGO) fmt --check
	$(CARGO) clippy --locked --all-targets -- -D warnings
	scripts/lint-page.sh
	env shellcheck $(SCRIPTS)
	env actionlint .github/workflows/*.yml

docs: ## Renew the generated references, docs/cli.md and docs/crds.md
	KADENZ_RENEW_DOCS=1 $(CARGO) test --locked --workspace --test manual references

demo: ## Install Kafka, with ZooKeeper as its child, in a sandbox
	@scripts/tools.sh kubectl
	$(CARGO) build --locked --package kadenz
	@scripts/demo.sh "$(CARGO_TARGET_DIR)/debug/kadenz"

conformance: tools ## Test against real packages: CORPUS=folder
	@test -d "$(CORPUS)" || { echo "name a corpus folder: make conformance CORPUS=path" >&2; exit 2; }
	KADENZ_CORPUS="$$(cd "$(CORPUS)" && pwd)" $(CARGO) test --locked --workspace --no-fail-fast -- --ignored conformance

compat: tools ## Carry on from what the released build installs: SAVE=1 renews the state that make test loads
	released=$$(scripts/released.sh $(RELEASED)) && KADENZ_RELEASED="$$released" KADENZ_COMPAT_SAVE="$(SAVE)" \
		$(CARGO) test --locked --package kadenz-tests --test cluster -- --ignored compat::

chaos: ## Kill, refuse, stall and restart at every turn, and check that no rule breaks
	$(CARGO) test --locked --package kadenz-tests --test cluster -- --include-ignored --nocapture --test-threads=1 chaos::

bench: ## Time a release build beside helmfile: CORPUS=folder, ONLY="race distant popular relay size latency fleet big-fleet graph gitops ui"
	@scripts/tools.sh helm helmfile kubectl
	@scripts/chromium.sh
	KADENZ_CORPUS="$(abspath $(CORPUS))" $(CARGO) bench --locked --package kadenz-tests --bench bench -- $(ONLY)

dist: ## Pack a static binary, with checksums and a krew manifest, in target/dist: DOWNLOAD_URL=folder
	@scripts/dist.sh

image: ## Build the controller's container image: IMAGE=name, BINARY=one that is already built
	@scripts/tools.sh helm kustomize
	$(if $(BINARY),,$(CARGO) build --locked --release --package kadenz)
	scripts/image-context.sh "$(or $(BINARY),$(CARGO_TARGET_DIR)/release/kadenz)" "$(CARGO_TARGET_DIR)/image"
	docker build --tag "$(IMAGE)" "$(CARGO_TARGET_DIR)/image"

e2e-prepare: ## Do all that e2e-kind needs a network for, and assemble images that need no registry
	@scripts/e2e.sh prepare

e2e-kind: ## Run real Kafka in a new kind cluster: KIND_NODE_IMAGE=name, ONLY=test
	@scripts/e2e.sh run $(ONLY)
