# Each target makes its own virtual environment. Nothing is installed outside this folder.
PYTHON ?= python3

.PHONY: demo test lint bench clean

demo: .venv-demo/ready
	.venv-demo/bin/fusion-node demo $(ARGS)

test: .venv-test/ready
	.venv-test/bin/pytest $(ARGS)

lint: .venv-test/ready
	.venv-test/bin/ruff check .
	.venv-test/bin/ruff format --check .
	.venv-test/bin/mypy

bench: .venv-bench/ready
	.venv-bench/bin/python -m benchmarks $(ARGS)

clean:
	rm -rf .venv-demo .venv-test .venv-bench

EXTRAS_test = [test,lint]
EXTRAS_bench = [test,bench]

.venv-%/ready: pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv-$*
	.venv-$*/bin/pip install --quiet --disable-pip-version-check --editable '.$(EXTRAS_$*)'
	touch $@
