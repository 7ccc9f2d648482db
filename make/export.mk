# Exported models, loaded in an environment that has only TensorFlow.
TENSORFLOW := .venvs/tensorflow

.PHONY: test-export lock-tensorflow

$(TENSORFLOW)/installed: requirements/tensorflow.txt | $(UV)
	$(UV) venv --quiet --allow-existing --python $(PYTHON) $(TENSORFLOW)
	$(UV) pip install --quiet --python $(TENSORFLOW)/bin/python -r requirements/tensorflow.txt
	touch $@

test-export: install $(TENSORFLOW)/installed
	TENSORFLOW_PYTHON="$(abspath $(TENSORFLOW))/bin/python" $(BIN)/pytest -q tests/slow/test_saved_model.py

lock-tensorflow: | $(UV)
	$(UV) pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate \
		requirements/tensorflow.in --output-file requirements/tensorflow.txt
