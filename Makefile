PYTHON ?= python3
BIN := .venv/bin
EXTRAS := dev,docs,torch,pettingzoo,cluster,benchmarks

.PHONY: study test test-slow lint docs benchmarks

study: .venv/.installed
	$(BIN)/python studies/specialization.py $(ARGS)

test: .venv/.installed-extras
	$(BIN)/pytest --numprocesses 2 --dist worksteal $(ARGS)

test-slow: .venv/.installed-extras
	$(BIN)/pytest --numprocesses 2 --dist worksteal -m slow $(ARGS)

lint: .venv/.installed-extras
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

docs: .venv/.installed-extras
	$(BIN)/sphinx-build --fail-on-warning --fresh-env --quiet --conf-dir docs --doctree-dir build/doctrees . build/site

benchmarks: .venv/.installed-extras
	$(BIN)/python -m pip install --quiet cpm-toolbox  # under the AGPL, so not a dependency
	$(BIN)/python -m benchmarks $(ARGS)

.venv/pyvenv.cfg: .python-version
	$(PYTHON) -m venv --clear .venv

.venv/.installed: setup.cfg .venv/pyvenv.cfg
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/.installed-extras: setup.cfg .venv/pyvenv.cfg
	$(BIN)/python -m pip install --quiet --editable '.[$(EXTRAS)]'
	touch $@ .venv/.installed
