PYTHON ?= python3
VENV ?= .venv
ACTIONLINT ?= actionlint
PIP = $(VENV)/bin/python -m pip install --quiet --constraint constraints.txt

.PHONY: site serve test test-slow test-oldest lint

site: $(VENV)/.base
	$(VENV)/bin/matboard build

serve: $(VENV)/.base
	$(VENV)/bin/matboard serve

# Many tests start a process. Where Python may not write bytecode, each would compile the source again.
test: $(VENV)/.full
	$(VENV)/bin/python -m compileall -q builder matboard runners scoring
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
	$(PIP) --editable .
	touch $@

# torch goes first, so that no other package picks a different build of it.
$(VENV)/.full: $(VENV)/.base
	$(PIP) torch==2.13.0
	$(PIP) --editable '.[agent,baselines,chgnet,cluster,mace,meidnet,prescreen,xnn,test,lint]'
	touch $@

$(VENV)/sevennet/.ready: .github/requirements-sevennet.txt
	$(PYTHON) -m venv $(VENV)/sevennet
	$(VENV)/sevennet/bin/pip install --quiet torch==2.13.0
	$(VENV)/sevennet/bin/pip install --quiet $$(grep == $<)
	touch $@
