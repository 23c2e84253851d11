PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed

.PHONY: run test gpu-check install clean

# Learn a grammar from a small made-up treebank, and show its scores and a few trees.
run: $(INSTALLED)
	@mkdir -p runs && demo=$$(mktemp -d runs/demo-XXXX) && \
	$(BIN)/python examples/toy_treebank.py $$demo/toy.trees && \
	$(BIN)/cgilightning train data.train=$$demo/toy.trees out=$$demo/run && \
	echo && head -n 5 $$demo/run/parses.trees

# Idle threads must sleep, not spin, or the two test processes starve each other.
test: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	OMP_WAIT_POLICY=passive OPENBLAS_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile

# The GPU's tests and timings. ARGS may name corpora: --newspaper PATH --large PATH
gpu-check: $(INSTALLED)
	$(BIN)/python -m benchmarks.gpu $(ARGS)

install: $(INSTALLED)

$(INSTALLED): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[test]'
	touch $@

clean:
	rm -rf .venv build dist *.egg-info .mypy_cache .pytest_cache .ruff_cache .hypothesis
