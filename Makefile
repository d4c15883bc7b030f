# Written for GNU Make 3.81 and POSIX tools, which is what macOS ships.

VERSION ?= $(shell sed -n 's/^appVersion: *//p' deploy/chart/Chart.yaml)
# Where images are pushed, such as registry.example.com/team. With none they are only written to DIST.
REGISTRY ?=
DIST ?= $(CURDIR)/dist
RELEASE_ARCHS ?= amd64 arm64
RELEASE_BUILDFLAGS ?= -trimpath
PACKAGES ?= ./...
# More flags for `go test`, such as TESTFLAGS='-v -run Quota'.
TESTFLAGS ?=
# RACE=1 puts the race detector into the tests and into the platformd that they start. It needs a C compiler.
RACE ?=
FUZZTIME ?= 30s
SEED ?= 1
# Of `make faults`: how many strike the store, in how many sandboxes at once, and of which kinds, such as dead-node,comeback.
STORE_FAULTS ?= 750
SANDBOXES ?= 4
KINDS ?=
# How long a request may take there before S3 counts as away.
PROBE_TIMEOUT ?= 2s

# One setting for every target, so that all of them share one build cache.
export CGO_ENABLED := 0
LDFLAGS = -s -w -X main.version=$(VERSION)

CONTROLLER_GEN_VERSION := v0.23.0
CONTROLLER_GEN := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/platformd/controller-gen-$(CONTROLLER_GEN_VERSION)/controller-gen
API_PACKAGES = $(addprefix paths=./,$(wildcard */v1alpha1 */*/v1alpha1))

# $(call with,PROGRAMS) COMMAND runs COMMAND with those programs on PATH, installing any that are missing.
with = programs=$$(go run ./deploy/sandbox/programs/install $(1)) && PATH="$$programs:$$PATH"
SANDBOX_PROGRAMS := etcd kube-apiserver kube-controller-manager kube-scheduler kubectl garage
# Most tests wait for servers, so many more can run at once than there are cores.
GO_TEST = PLATFORMD_TEST_BINARY="$(CURDIR)/$(TEST_BINARY)" $(RACE_ENV) go test $(RACE_FLAG) -parallel 12
# test/interop is a module of its own, so ./... leaves it out.
TEST_INTEROP = $(call with,$(SANDBOX_PROGRAMS)) PLATFORMD_TEST_BINARY="$(CURDIR)/$(TEST_BINARY)" $(RACE_ENV) go test -C test/interop $(RACE_FLAG) $(TESTFLAGS) .
TEST_BINARY = bin/platformd$(if $(RACE),-race)
RACE_ENV = $(if $(RACE),CGO_ENABLED=1)
RACE_FLAG = $(if $(RACE),-race)

REPOSITORY = $(or $(REGISTRY),localhost)/platformd
# The builder is a module of its own, so the paths that it is given must be absolute.
IMAGE_BUILDER = go run -C deploy/image .
# $(call linux_build,NAME,PACKAGE) builds DIST/NAME for a node of this machine's architecture, or of GOARCH.
linux_build = GOOS=linux go build -ldflags '$(LDFLAGS)' -o "$(DIST)/$(1)" $(2)

KIND_CLUSTER ?= platformd
# The command that gives an image archive to the cluster's nodes. `make e2e` pushes instead if REGISTRY is set.
LOAD_IMAGE ?= kind load image-archive --name $(KIND_CLUSTER)

.DEFAULT_GOAL := help
.PHONY: help build test-binary install demo test test-decisions test-interop test-long test-alerts fuzz faults bench e2e lint generate image release kind

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / {printf "  %-15s %s\n", $$1, $$2}' Makefile

build: ## Build bin/platformd
	go build -ldflags '$(LDFLAGS)' -o bin/platformd .

test-binary:
	$(RACE_ENV) go build $(RACE_FLAG) -ldflags '$(LDFLAGS)' -o $(TEST_BINARY) .

install: ## Install platformd into GOBIN
	go install -ldflags '$(LDFLAGS)' .

demo: build ## Tour every part in a local sandbox
	bin/platformd dev --demo

test: test-binary ## Run the unit and integration tests
	$(call with,$(SANDBOX_PROGRAMS) helm prometheus rclone aws) $(GO_TEST) -timeout 20m $(TESTFLAGS) $(PACKAGES)
	$(if $(filter ./...,$(PACKAGES)),$(call with,helm) $(RACE_ENV) go test -C deploy/image $(RACE_FLAG) $(TESTFLAGS) .)
	$(if $(filter ./...,$(PACKAGES)),$(TEST_INTEROP))

test-decisions: ## Run the tests of the pure packages and the models, which need no server
	go test -cover $(TESTFLAGS) ./.../internal/... ./pipeline/engine ./pipeline/controller/plan ./shared/growth

test-interop: test-binary ## Run only the tests with other projects' libraries
	$(TEST_INTEROP)

# One package at a time: beside the eight stores of bucket/store, a small machine starves the others past their timeouts.
test-long: test-binary ## Run the tests of `make test`, and the slow ones
	$(call with,$(SANDBOX_PROGRAMS) helm prometheus rclone aws) $(GO_TEST) -p 1 -tags long -timeout 2h $(TESTFLAGS) $(PACKAGES)
	$(if $(filter ./...,$(PACKAGES)),$(call with,helm) $(RACE_ENV) go test -C deploy/image $(RACE_FLAG) -tags long -timeout 2h $(TESTFLAGS) .)
	$(if $(filter ./...,$(PACKAGES)),$(TEST_INTEROP))

faults: test-binary ## Run the long fault-injection test
	$(call with,$(SANDBOX_PROGRAMS)) $(GO_TEST) -tags long -count 1 -v -timeout 2h $(TESTFLAGS) ./test/faults -seed $(SEED) \
		-store-faults $(STORE_FAULTS) -store-sandboxes $(SANDBOXES) -store-kinds '$(KINDS)' -store-probe-timeout $(PROBE_TIMEOUT)

bench: test-binary ## Run the benchmarks and print their table
	$(call with,$(SANDBOX_PROGRAMS) helm) $(GO_TEST) -tags bench -run '^$$' -bench . -benchtime 1x -timeout 2h $(TESTFLAGS) ./test/bench

e2e: test-binary image ## Test the chart on the cluster that KUBECONFIG names, which must be a disposable one
	$(call linux_build,workload,./test/e2e/workload)
	$(IMAGE_BUILDER) -name $(REPOSITORY)-workload:$(VERSION) -entrypoint /workload $(if $(REGISTRY),-push,-output "$(DIST)/workload.tar") "$(DIST)/workload"
	GOOS=linux go build -ldflags '$(LDFLAGS)-next' -o "$(DIST)/platformd-next" .
	$(IMAGE_BUILDER) -name $(REPOSITORY)-next:$(VERSION) $(if $(REGISTRY),-push,-output "$(DIST)/platformd-next.tar") "$(DIST)/platformd-next"
	$(if $(REGISTRY),$(IMAGE_BUILDER) -name $(REPOSITORY):$(VERSION) -push "$(DIST)/platformd",for image in platformd platformd-next workload; do $(LOAD_IMAGE) "$(DIST)/$$image.tar" || exit; done)
	go build -o bin/workload ./test/e2e/workload
	$(call with,helm kubectl $(if $(findstring long,$(TESTFLAGS)),restic)) E2E_WORKLOAD="$(CURDIR)/bin/workload" E2E_REPOSITORY=$(REPOSITORY) E2E_TAG=$(VERSION) $(GO_TEST) -tags e2e -count 1 -timeout 30m $(TESTFLAGS) ./test/e2e

# The linter caches findings by content but with absolute paths, so a shared cache would report another checkout's files.
lint: export GOLANGCI_LINT_CACHE = $(CURDIR)/bin/lint-cache
lint: ## Run the linter
	$(call with,golangci-lint) golangci-lint run --allow-serial-runners $(PACKAGES)
	$(if $(filter ./...,$(PACKAGES)),$(call with,golangci-lint) && export PATH && for module in deploy/image test/interop; do \
		(cd $$module && golangci-lint run --allow-serial-runners) || exit; done)

test-alerts: ## Run the alert rules through promtool, which must be on PATH
	promtool check rules --lint-fatal deploy/chart/files/alerts.yaml
	promtool test rules deploy/testdata/alerts_test.yaml

fuzz: ## Run each fuzz test for FUZZTIME
	for file in $$(grep -rl --include '*_test.go' '^func Fuzz' .); do for name in $$(sed -n 's/^func \(Fuzz[A-Za-z]*\).*/\1/p' $$file); do \
		go test -run '^$$' -fuzz "^$$name$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 50x $$(dirname $$file) || exit; done; done

generate: $(CONTROLLER_GEN) ## Regenerate deep copies, CRDs, the plain manifests and the reference
	$(if $(API_PACKAGES),$(CONTROLLER_GEN) object crd:allowDangerousTypes=true $(API_PACKAGES) output:crd:dir=deploy/chart/files/crds)
	$(call with,helm) deploy/render.sh deploy
	go build -ldflags '$(LDFLAGS)' -o bin/platformd .
	go run ./deploy/reference bin/platformd >bin/reference.md && mv bin/reference.md docs/reference.md

image: ## Build the image as dist/platformd.tar, with no Docker
	$(call linux_build,platformd,.)
	$(IMAGE_BUILDER) -name $(REPOSITORY):$(VERSION) -output "$(DIST)/platformd.tar" "$(DIST)/platformd"

release: ## Push the image and the chart to REGISTRY, and write manifests for them to dist/
	$(if $(REGISTRY),,$(error say where to push, as in `make release REGISTRY=registry.example.com/team`))
	for arch in $(RELEASE_ARCHS); do GOARCH=$$arch $(call linux_build,platformd-linux-$$arch,$(RELEASE_BUILDFLAGS) .) || exit; done
	$(IMAGE_BUILDER) -name $(REPOSITORY):$(VERSION) -push $(foreach arch,$(RELEASE_ARCHS),"$(DIST)/platformd-linux-$(arch)")
	$(call with,helm) deploy/publish.sh $(REGISTRY) $(VERSION) "$(DIST)"

kind: image ## Make a kind cluster and install the chart in it
	@command -v kind >/dev/null || { echo "kind is not on PATH: install it, and Docker or Podman" >&2; exit 1; }
	kind get clusters | grep -qx $(KIND_CLUSTER) || kind create cluster --name $(KIND_CLUSTER)
	$(LOAD_IMAGE) "$(DIST)/platformd.tar"
	@# The tag stays the same, so an annotation with the binary's checksum is what restarts the daemon and the store.
	build=$$(cksum <"$(DIST)/platformd" | cut -d ' ' -f 1) && $(call with,helm) helm upgrade --install platformd deploy/chart --kube-context kind-$(KIND_CLUSTER) \
		--namespace platformd-system --create-namespace --values deploy/kind/values.yaml --wait \
		--set-string image.repository=$(REPOSITORY),image.tag=$(VERSION) \
		--set-string "podAnnotations.build=$$build,store.pod.annotations.build=$$build"

$(CONTROLLER_GEN):
	GOBIN="$(@D)" go install sigs.k8s.io/controller-tools/cmd/controller-gen@$(CONTROLLER_GEN_VERSION)
