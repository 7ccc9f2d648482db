# The tests on each supported Python. uv takes an interpreter from PATH if it finds one, and otherwise downloads it.
PYTHONS ?= 3.11 3.12 3.13
PYTHON_TESTS := $(PYTHONS:%=test-python%)

.PHONY: test-pythons $(PYTHON_TESTS)

test-pythons: $(PYTHON_TESTS)

.venvs/python%/installed: requirements/dev.txt setup.py | $(UV) $(KERNELS)
	UV_PYTHON_PREFERENCE=system $(UV) venv --quiet --clear --python $* $(@D)
	$(UV) pip install --quiet --python $(@D)/bin/python -r requirements/dev.txt
	$(UV) pip install --quiet --python $(@D)/bin/python --no-deps --editable .
	touch $@

# Let Python keep the bytecode of the small part of each environment that is used.
$(PYTHON_TESTS): test-python%: install .venvs/python%/installed
	PYTHONDONTWRITEBYTECODE= .venvs/python$*/bin/pytest -q $(or $(TESTS),-n 2)
