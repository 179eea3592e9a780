PYTHON ?= python3
# The chart's default image. Without a tag, the version is added.
IMAGE ?= localhost/nodecpu
PLATFORMS ?= linux/amd64,linux/arm64
NAMESPACE ?= nodecpu
SOAK_MINUTES ?= 30

BIN := .venv/bin
VENV := .venv/.complete
VERSION := $(shell sed -n 's/^appVersion: //p' charts/nodecpu/Chart.yaml)
GIVEN_TAG = $(word 2,$(subst :, ,$(notdir $(IMAGE))))
TAG = $(or $(GIVEN_TAG),$(VERSION))
REPOSITORY = $(IMAGE:%:$(GIVEN_TAG)=%)
BUILDER ?= $(shell docker info >/dev/null 2>&1 && echo docker || echo buildah)
BUILD_FLAGS += $(if $(BASE_IMAGE),--build-arg BASE_IMAGE=$(BASE_IMAGE))
BUILD_FLAGS += $(if $(SSL_CERT_FILE),--secret id=ca$(COMMA)src=$(SSL_CERT_FILE))
COMMA := ,

.PHONY: help venv demo test lint e2e soak programs bench generate lock image push deploy

help: ## List these targets
	@sed -n 's/^\([a-z0-9]*\):.*## /\1\t/p' Makefile | expand -t 10

venv: $(VENV) ## Install nodecpu and its tools into .venv

demo: $(VENV) ## Show nodecpu at work on a throwaway control plane
	@exec $(BIN)/python -m tools.demo

test: lint ## Lint, check types, and run the unit and integration tests
	$(BIN)/pytest $(PYTEST_FLAGS)

lint: $(VENV) ## Only lint and check types
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

e2e: $(VENV) ## Build the image and test the chart on real kubelets (CLUSTER=kind or local)
	$(BIN)/pytest tests/e2e --verbose $(PYTEST_FLAGS)

soak: $(VENV) ## Expect no finding on an even workload, on real kubelets, for SOAK_MINUTES
	$(BIN)/python -m tests.e2e.soak $(SOAK_MINUTES)

programs: $(VENV) ## Expect the right causes for four third-party programs, on real kubelets (PROGRAMS_FLAGS=--help)
	$(BIN)/python -m tests.e2e.programs $(PROGRAMS_FLAGS)

bench: $(VENV) ## Measure speed and memory against a real API server
	$(BIN)/python -m tools.benchmarks

generate: $(VENV) ## Write the CRDs from the models, and manifests/ from the chart
	$(BIN)/python -m tools.harness.generate

COMPILE = $(BIN)/uv pip compile pyproject.toml --quiet --python-version 3.11 --universal --custom-compile-command "make lock"
lock: ## Pin the dependencies in requirements/ (LOCK_FLAGS=--upgrade for newer ones)
	$(COMPILE) $(LOCK_FLAGS) --extra dev --output-file requirements/dev.txt
	echo matplotlib | $(COMPILE) --excludes - --constraint requirements/dev.txt --no-annotate --output-file requirements/image.txt

image: ## Build IMAGE for this machine, with Docker or else buildah
	$(BUILDER) build $(BUILD_FLAGS) --tag $(REPOSITORY):$(TAG) .

PUSH_WITH_docker = docker buildx build $(BUILD_FLAGS) --platform $(PLATFORMS) --tag $(REPOSITORY):$(TAG) --push .
# Older versions of buildah do not set these two arguments themselves.
define PUSH_WITH_buildah
buildah manifest rm localhost/nodecpu-push >/dev/null 2>&1 || true
for platform in $(subst $(COMMA), ,$(PLATFORMS)); do \
	buildah build $(BUILD_FLAGS) --platform $$platform --manifest localhost/nodecpu-push \
	--build-arg BUILDPLATFORM=linux/$$(buildah info --format {{.host.arch}}) --build-arg TARGETPLATFORM=$$platform . || exit; \
done
buildah manifest push $(PUSH_FLAGS) --all --rm localhost/nodecpu-push docker://$(REPOSITORY):$(TAG)
endef
push: ## Build IMAGE for PLATFORMS and push it
	@test "$(REPOSITORY)" != localhost/nodecpu || { echo "Name a registry: make $(MAKECMDGOALS) IMAGE=registry.example.com/nodecpu" >&2; exit 2; }
	$(PUSH_WITH_$(BUILDER))

deploy: push $(VENV) ## Push IMAGE, and install or upgrade the chart in the current kubectl context
	"$$($(BIN)/python -m tools.harness.tools helm)" upgrade --install nodecpu charts/nodecpu --wait \
		--namespace $(NAMESPACE) --create-namespace --reset-then-reuse-values \
		--set-string image.repository=$(REPOSITORY),image.tag=$(TAG) $(HELM_FLAGS)

$(VENV): pyproject.toml requirements/dev.txt
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Python 3.11 or later is needed: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --disable-pip-version-check --quiet --constraint requirements/dev.txt uv
	$(BIN)/uv pip install --system-certs --python .venv --compile-bytecode --constraint requirements/dev.txt --editable '.[dev]'
	touch $@
