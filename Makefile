PYTHON ?= python3
VENV ?= .venv
ACTIONLINT ?= actionlint
EXTRAS = agent,baselines,chgnet,cluster,mace,meidnet,prescreen,xnn,test,lint
PIP = $(VENV)/bin/python -m pip install --quiet --constraint constraints.txt
UV = $(VENV)/bin/uv pip install --quiet --constraint constraints.txt --system-certs --python $(VENV)

# uv does not read pip's configuration. Where it cannot reach an index without that, pip takes over.
install = $(UV) $(1) || $(PIP) $(1)
# uv compiles no bytecode, so Python must be free to keep what it compiles on first use.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: site serve test test-slow test-oldest lint

site: $(VENV)/.base
	$(VENV)/bin/matboard build

serve: $(VENV)/.base
	$(VENV)/bin/matboard serve

test: $(VENV)/.full
	$(VENV)/bin/python -m pytest --numprocesses 2 --dist loadfile

test-slow: $(VENV)/.full $(VENV)/sevennet/.ready
	MATBOARD_SEVENNET_PYTHON=$(abspath $(VENV))/sevennet/bin/python $(VENV)/bin/python -m pytest -m slow

# The oldest version of each base dependency that pyproject.toml allows, on the tests that need no extra.
OLDEST_TESTS = citing field gate hosts inputs items notebooks own_board records structures tables
test-oldest:
	$(PYTHON) -m venv --clear $(VENV)/oldest
	$(VENV)/oldest/bin/pip install --quiet uv filelock hypothesis pytest pytest-xdist
	$(VENV)/oldest/bin/uv pip install --quiet --python $(VENV)/oldest --resolution lowest-direct --editable '.[baselines]'
	$(VENV)/oldest/bin/python -m pytest --numprocesses 2 -k "not torch" $(OLDEST_TESTS:%=tests/test_%.py)

lint: $(VENV)/.full
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy
	$(VENV)/bin/lint-imports --no-cache
	$(VENV)/bin/zizmor --offline --quiet .github
	$(ACTIONLINT)

$(VENV)/.base: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(PIP) uv
	$(call install,--editable .)
	touch $@

# torch goes first, and through pip, which a machine may have pointed at the CPU build. uv then leaves it alone.
$(VENV)/.full: $(VENV)/.base
	$(PIP) --no-deps --no-compile torch==2.13.0
	$(call install,--editable '.[$(EXTRAS)]')
	touch $@

$(VENV)/sevennet/.ready: .github/requirements-sevennet.txt
	$(PYTHON) -m venv $(VENV)/sevennet
	$(VENV)/sevennet/bin/pip install --quiet torch==2.13.0
	$(VENV)/sevennet/bin/pip install --quiet $$(grep == $<)
	touch $@
