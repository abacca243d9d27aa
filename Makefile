PYTHON ?= python3
VENV ?= .venv
DIST ?= dist
BIN := $(VENV)/bin

.PHONY: install demo test test-browser test-kubernetes test-libraries test-slurm lint dist constraints

install: $(VENV)/.installed

$(VENV)/.installed: pyproject.toml constraints.txt
	$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11+ is needed: set PYTHON.")'
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet torch==2.13.0
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

# Ray asks cloud metadata addresses where it is running, unless its home holds that file.
demo: install
	home=$$(mktemp -d) && trap 'rm -rf "$$home"' EXIT && \
	echo '{}' >"$$home/ray_bootstrap_config.yaml" && \
	HOME=$$home RAY_USAGE_STATS_ENABLED=0 $(BIN)/python examples/quickstart.py

test: install
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest --numprocesses 2 --dist loadfile --durations 10

# `make test` runs this one too where Chromium is installed. Here its absence is a failure.
test-browser: install
	REQUIRE_PROGRAMS=chromium $(BIN)/python -m pytest tests/report/test_browser.py

# The examples for other libraries, on tiny models.
test-libraries: install
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[libraries]'
	$(BIN)/python -m pytest --override-ini addopts= tests/libraries

# These two start real servers on this machine. docs/clusters.md says what they need.
test-kubernetes: install
	$(if $(KUBERAY_CRDS),,$(error Set KUBERAY_CRDS to the folder of KubeRay's definitions))
	REQUIRE_PROGRAMS="etcd kube-apiserver kubectl openssl" \
	$(BIN)/python -m pytest tests/clusters/test_kubernetes.py

test-slurm: install
	REAL_SLURM=1 REQUIRE_PROGRAMS="munged slurmctld slurmd" \
	$(BIN)/python -m pytest tests/clusters/test_slurm.py

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The wheel is built from the sdist, so it checks both.
dist: install
	$(BIN)/python -m build --outdir $(DIST)

# Needs uv. The pins hold for every platform and supported Python. torch is pinned above instead,
# so that an index may serve its CPU build.
constraints:
	echo torch | uv pip compile pyproject.toml --extra dev --universal --python-version 3.11 \
		--excludes - --no-annotate --no-header --quiet --output-file constraints.txt
