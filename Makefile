# Each target makes its own virtual environment. Nothing is installed outside this folder.
# Pass options as ARGS: make demo ARGS="--seconds 10", make test ARGS=tests/core, make bench ARGS=--quick
PYTHON ?= python3
ROS_PYTHON ?= python3.11

.PHONY: demo test test-slow test-ros lint bench clean

demo: .venv-demo/ready
	.venv-demo/bin/fusion-node demo $(ARGS)

test: .venv-test/ready
	.venv-test/bin/pytest -m 'not slow' --numprocesses 2 --dist loadgroup $(ARGS)

test-slow: .venv-test/ready
	.venv-test/bin/pytest -m slow --ignore tests/gate/ros $(ARGS)

test-ros: .venv-test/ready .venv-ros/ready
	tests/gate/ros/isolated .venv-test/bin/pytest tests/gate/ros $(ARGS)

lint: .venv-test/ready
	.venv-test/bin/ruff check .
	.venv-test/bin/ruff format --check .
	.venv-test/bin/mypy
	.venv-test/bin/lint-imports --no-cache --no-logo

bench: .venv-bench/ready
	.venv-bench/bin/python -m benchmarks $(ARGS)

clean:
	rm -rf .venv-demo .venv-test .venv-bench .venv-ros

# ROS and the gate alone, as on a robot. It needs Linux, and ROS's own Python: 3.11 for Kilted, or 3.12 for Jazzy.
.venv-ros/ready: gate/pyproject.toml tests/gate/ros/requirements.txt
	PYENV_VERSION=$(ROS_PYTHON:python%=%) $(ROS_PYTHON) -m venv .venv-ros
	.venv-ros/bin/pip install --quiet --disable-pip-version-check -r tests/gate/ros/requirements.txt --editable gate
	touch $@

EXTRAS_test = [test,lint]
EXTRAS_bench = [test,bench]

.venv-%/ready: pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 14))' || \
		{ echo "error: Python 3.14 or later is needed. Name it: make $(MAKECMDGOALS) PYTHON=python3.14" >&2; exit 2; }
	@$(PYTHON) -c 'import ensurepip' 2>/dev/null || \
		{ echo "error: this Python cannot make environments. On Debian or Ubuntu: sudo apt install python3-venv" >&2; exit 2; }
	@echo "Installing into .venv-$*, which takes a minute or so the first time."
	$(PYTHON) -m venv .venv-$*
	.venv-$*/bin/pip install --quiet --disable-pip-version-check --editable '.$(EXTRAS_$*)'
	touch $@
