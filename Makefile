# Every target installs what it needs, under this folder. The pins in constraints.txt are made on Python 3.11.
PYTHON ?= $(shell for v in 3.11 3.12 3.13 3.14 3; do python$$v -c '' 2>/dev/null && break; done; echo python$$v)
WORKERS ?= 2

# Packages are compiled on first use. Without the result kept, each process of a test would compile them again.
unexport PYTHONDONTWRITEBYTECODE

BIN := .venv/bin
PIP := -m pip --disable-pip-version-check
INSTALL := $(BIN)/python $(PIP) install
DEMO_DATA := --data .threadwork/demo
DEMO_CONFIG := --config examples/code-review/threadwork.toml
WAITING_RUNS := import json, sys; print(*(run["id"] for run in json.load(sys.stdin) if run["status"] == "waiting"))

.PHONY: demo serve cluster test test-postgres test-image test-model test-presets test-pythons test-teams soak soak-cluster lint lint-style lint-types lint-layers bench constraints
.NOTPARALLEL:

# Reviews the latest commit. Status 3 is a run that waits for an approval, which is a person's to give.
demo: .venv/product.stamp
	@$(BIN)/threadwork run examples/code-review/workflow.yaml $(DEMO_CONFIG) $(DEMO_DATA); status=$$?; \
	set -e; \
	case $$status in \
	0) printf '\nNo approval was left open: the review asks for one only when the risk is high.\n' ;; \
	3) runs=$$($(BIN)/threadwork runs --json $(DEMO_DATA) | $(BIN)/python -c '$(WAITING_RUNS)'); \
	   printf '\nThe risk is high, so the review asked for an approval. The demo left it open. To approve:\n'; \
	   for run in $$runs; do echo "  $(BIN)/threadwork approve $$run approval $(DEMO_DATA)"; done; \
	   echo "  $(BIN)/threadwork resume $(DEMO_CONFIG) $(DEMO_DATA)" ;; \
	*) exit $$status ;; \
	esac

# The web app, with the examples published. Its data is in .threadwork/playground.
serve: .venv/product.stamp
	@$(BIN)/python -m scripts.playground $(ARGS)

# PostgreSQL, Temporal, two servers and two workers, until Ctrl-C. `.ci/temporal` installs Temporal.
cluster: .venv/dev.stamp
	@$(BIN)/python -m scripts.cluster $(ARGS)

test: .venv/dev.stamp
	$(BIN)/pytest -n $(WORKERS) --dist worksteal $(ARGS)

# Simulates the engine until 100,000 faults have been injected. ARGS="--seed N" tells one seed's story.
soak: .venv/dev.stamp
	PYTHONPATH=tests $(BIN)/python -m simulation.soak $(ARGS)

# Three servers under faults, at full size. It needs PostgreSQL's programs, and starts a database of its own.
CLUSTER_RUNS ?= 10000
soak-cluster: .venv/dev.stamp
	CI=true CLUSTER_RUNS=$(CLUSTER_RUNS) $(BIN)/pytest -s tests/cluster/test_three_servers.py

# The same tests, with every store on the PostgreSQL at TEST_POSTGRES_URL.
ON_POSTGRES ?= $(addprefix tests/,workspace runtime app access workflows net features/webhooks server scenarios) \
	$(if $(wildcard ../shared/cases),tests/acceptance/test_cases.py)
test-postgres: .venv/dev.stamp
	TEST_STORE=postgresql $(BIN)/pytest -n $(WORKERS) --dist worksteal $(ON_POSTGRES) $(ARGS)

# Follows the Dockerfile with no container engine. It installs every extra anew, which takes minutes.
test-image:
	$(PYTHON) tests/install/image.py

# ARGS may name some of the versions, such as 3.14. One that is not on PATH needs micromamba.
test-pythons:
	.ci/pythons $(ARGS)

# Real n8n and Langflow. Needs micromamba, for a Node that n8n accepts, and the PostgreSQL at TEST_POSTGRES_URL.
test-presets: .venv/dev.stamp
	PYTHON=$(PYTHON) .ci/presets
	CI=true PRESETS=build/presets $(BIN)/pytest --timeout 900 tests/skills/kinds/presets/on_*.py $(ARGS)

# Needs llama.cpp's llama-server on PATH. MODEL may name any GGUF file of a chat model that calls tools.
MODEL ?= build/model/chat.gguf
test-model: .venv/dev.stamp $(MODEL)
	MODEL=$(MODEL) $(BIN)/pytest tests/skills/kinds/model/on_llama_cpp.py

build/model/chat.gguf:
	$(PYTHON) -m venv build/model
	build/model/bin/python $(PIP) install --quiet --requirement tests/skills/kinds/model/requirements.txt
	build/model/bin/python tests/skills/kinds/model/fetch.py $@.part
	mv $@.part $@

# The Teams bridge in Microsoft's emulator. Needs npm, and Chromium on PATH.
PLAYGROUND := build/agents-playground/node_modules/@microsoft/m365agentsplayground/cli.js
test-teams: .venv/dev.stamp $(PLAYGROUND)
	PLAYGROUND=$(abspath $(PLAYGROUND)) $(BIN)/pytest tests/features/bridges/teams/on_playground.py

$(PLAYGROUND):
	npm install --silent --no-package-lock --ignore-scripts --prefix build/agents-playground \
		@microsoft/m365agentsplayground@0.2.28

lint: lint-style lint-types lint-layers

lint-style: .venv/dev.stamp
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .

lint-types: .venv/dev.stamp
	$(BIN)/mypy --strict src

# import-linter's cache goes on blaming the root package for a module that was missing when it last ran.
lint-layers: .venv/dev.stamp
	$(BIN)/lint-imports --no-cache
	$(BIN)/python scripts/structure.py

bench: .venv/dev.stamp .venv-peers/peers.stamp
	$(BIN)/python -m bench $(ARGS)

# Pins the newest versions that pyproject.toml allows. A fresh environment holds nothing installed by hand.
constraints:
	$(PYTHON) -m venv --clear build/constraints
	build/constraints/bin/python $(PIP) install --quiet --editable '.[dev]'
	echo '# Written by `make constraints`.' > build/constraints/constraints.txt
	build/constraints/bin/python $(PIP) freeze --exclude-editable >> build/constraints/constraints.txt
	mv build/constraints/constraints.txt constraints.txt
	rm -r build/constraints

$(BIN)/pip:
	$(PYTHON) -m venv .venv

# The example's analyses call ruff.
.venv/product.stamp: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) --quiet --constraint constraints.txt --editable . ruff
	@touch $@

# Compiling every module of every SDK would take most of the time.
.venv/dev.stamp: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) --quiet --no-compile --constraint constraints.txt --editable '.[dev]'
	@touch $@ .venv/product.stamp

.venv-peers/peers.stamp: bench/peers.txt
	$(PYTHON) -m venv --clear .venv-peers
	.venv-peers/bin/python $(PIP) install --quiet --requirement bench/peers.txt
	@touch $@
