# PyTorch and TensorFlow Datasets against Shardmill's readers. PyTorch is several GB, so it has its own environment.
FRAMEWORKS := .venvs/frameworks

.PHONY: test-frameworks lock-frameworks

$(FRAMEWORKS)/installed: requirements/frameworks.txt | $(UV)
	$(UV) venv --quiet --allow-existing --python $(PYTHON) $(FRAMEWORKS)
	$(UV) pip install --quiet --python $(FRAMEWORKS)/bin/python -r requirements/frameworks.txt
	touch $@

test-frameworks: install $(FRAMEWORKS)/installed
	PYTHONPATH="$(CURDIR)" $(FRAMEWORKS)/bin/pytest -q tests/slow/test_torch.py tests/slow/test_tfds.py tests/slow/test_grain.py tests/slow/test_detection.py

lock-frameworks: | $(UV)
	$(UV) pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate \
		setup.py requirements/frameworks.in --output-file requirements/frameworks.txt
