PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-quick lint docs bench quality

demo: .venv/installed
	$(BIN)/manyview demo

# Each worker, and each command that it starts, keeps to one thread, or they crowd each other out.
test test-quick: export OMP_NUM_THREADS = 1
# Without cached bytecode, every process that a test starts would compile PyTorch anew.
unexport PYTHONDONTWRITEBYTECODE
# Neighbouring tests share fitted models, so each worker takes one long run of them.
PYTEST := $(BIN)/pytest --numprocesses 2 --dist worksteal

test: .venv/installed
	$(PYTEST)

test-quick: .venv/installed
	$(PYTEST) -m "not slow" tests

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/installed
	$(BIN)/mkdocs build --strict --quiet

bench: .venv/installed
	$(BIN)/python -m benchmarks startup steps reading cells atlas rows speed serving disk

quality: .venv/installed
	$(BIN)/python -m benchmarks tables classifier ablation outcomes review guides intervals panels clusterer attention causes \
		pixel_noise wrong_labels protocols

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[h5mu,statistics,encoders,dask,dev]"
	touch $@
