PYTHON ?= python3
BIN := .venv/bin
PYTEST := $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist worksteal
# The demo's items are public, so that it gives everyone the same figures.
DEMO_EVAL := $(BIN)/backcheck eval --seed 0
DEMO_MODEL := local/SmolLM2-360M-Instruct
DEMO_BASELINES := $(addprefix baseline/,reference idle equal flat bold hold peek best-rule ridge)

.PHONY: install demo test quick lint pins

# An editable install compiles nothing, and some machines never cache bytecode, which doubles each start.
install: .venv/installed
	@$(BIN)/python -m compileall -q src

.venv/installed: pyproject.toml requirements.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Backcheck needs Python 3.11 or later: try make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --requirement requirements.txt
	$(BIN)/python -m pip install --quiet --no-deps --editable .
	@touch $@

# The audit ends with status 1, since it finds the example's fault.
demo: install
	$(BIN)/backcheck audit examples/rotation.py --data synthetic --html runs/demo/audit.html $(FLAGS) || [ $$? = 1 ]
	$(DEMO_EVAL) quiz --baselines --limit 180 -o runs/demo/quiz $(FLAGS)
	$(DEMO_EVAL) codegen concordance --baselines --limit 12 -o runs/demo/code $(FLAGS)
	$(DEMO_EVAL) portfolio research --model $(DEMO_BASELINES) --limit 5 -o runs/demo/funds $(FLAGS)
	-$(BIN)/backcheck eval --model $(DEMO_MODEL) --model-limit 4 -o runs/demo/quiz $(FLAGS)
	-$(BIN)/backcheck eval --model $(DEMO_MODEL) --model-limit 2 -o runs/demo/code $(FLAGS)
	$(BIN)/backcheck report runs/demo/quiz runs/demo/code runs/demo/funds -o runs/demo/report.html > /dev/null

test: install
	$(PYTEST)

quick: install
	$(PYTEST) -m "not slow"

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Needs uv. Run it after changing the dependencies in pyproject.toml.
pins:
	uv export --quiet --all-extras --no-hashes --no-emit-project --no-header --no-annotate --output-file requirements.txt
