# A month of daily appends, and the schema in TensorFlow Data Validation: see docs/daily.md.
TFDV := .venvs/tfdv

.PHONY: test-daily test-tfdv lock-tfdv

test-daily: install
	$(BIN)/pytest -q -rs tests/slow/test_daily.py

$(TFDV)/installed: requirements/tfdv.txt | $(UV)
	$(UV) venv --quiet --allow-existing --python $(PYTHON) $(TFDV)
	$(UV) pip install --quiet --python $(TFDV)/bin/python -r requirements/tfdv.txt
	touch $@

test-tfdv: install $(TFDV)/installed
	TFDV_PYTHON="$(abspath $(TFDV))/bin/python" $(BIN)/pytest -q -rs tests/slow/tfdv

lock-tfdv: | $(UV)
	$(UV) pip compile --quiet --python-version 3.11 --no-header --no-annotate \
		requirements/tfdv.in --output-file requirements/tfdv.txt
