# The oldest and the newest Beam and pyarrow that setup.py allows: see docs/install.md.
BOUNDS_oldest := apache-beam==2.66.0 pyarrow==18.0.0
BOUNDS_newest := apache-beam==2.79.0 pyarrow==26.0.1
BOUNDS_TESTS := tests/transforms tests/beam_jobs/test_runners.py tests/shardmill/formats/test_parquet.py \
	tests/shardmill/formats/test_arrow.py tests/cases/test_typed_formats.py tests/released/test_datasets.py

.PHONY: test-bounds test-oldest test-newest

test-bounds: test-oldest test-newest

.venvs/oldest/installed .venvs/newest/installed: .venvs/%/installed: make/bounds.mk setup.py | $(UV) $(KERNELS)
	$(UV) venv --quiet --allow-existing --python $(PYTHON) $(@D)
	$(UV) pip install --quiet --python $(@D)/bin/python -r setup.py -r requirements/dev.in $(BOUNDS_$*)
	$(UV) pip install --quiet --python $(@D)/bin/python --no-deps --editable .
	touch $@

# Let Python keep the bytecode of the small part of each environment that is used.
test-oldest test-newest: test-%: install .venvs/%/installed
	PYTHONDONTWRITEBYTECODE= .venvs/$*/bin/pytest -q $(or $(TESTS),$(BOUNDS_TESTS))
