PYTHON ?= python3
BIN := .venv/bin

.PHONY: install demo test notebooks lint bench

install: .venv/installed

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --editable '.[dev]'
	touch $@

demo: install
	$(BIN)/python train.py model=bmn data=demo hydra.run.dir=outputs/demo
	$(BIN)/tallib extract outputs/demo-data/videos --output outputs/demo-data/features --extractor offline
	$(BIN)/tallib predict outputs/demo/checkpoints/best.ckpt outputs/demo-data/new.mp4 --report outputs/demo/new.html

test: install
	$(BIN)/python -m pytest --numprocesses logical --maxprocesses 4 --dist loadfile

notebooks: install
	$(BIN)/python -m pytest --numprocesses logical --maxprocesses 4 tests/run_notebooks.py

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: install
	$(BIN)/python -m benchmarks
