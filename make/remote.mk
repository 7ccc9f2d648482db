# Inputs from S3, Azure, Hugging Face's hub and BigQuery, against stand-ins on loopback. Azurite needs Node.js.
REMOTE := .venvs/remote

.PHONY: test-remote lock-remote

$(REMOTE)/installed: requirements/remote.txt setup.py | $(UV) $(KERNELS)
	$(UV) venv --quiet --allow-existing --python $(PYTHON) $(REMOTE)
	$(UV) pip install --quiet --python $(REMOTE)/bin/python -r requirements/remote.txt
	$(UV) pip install --quiet --python $(REMOTE)/bin/python --no-deps --editable .
	touch $@

$(REMOTE)/azurite/installed: | $(REMOTE)/installed
	npm install --silent --no-audit --no-fund --ignore-scripts --prefix $(@D) azurite@3.35.0
	touch $@

# Let Python keep the bytecode of the small part of the environment that is used.
test-remote: install $(REMOTE)/installed $(REMOTE)/azurite/installed
	PYTHONDONTWRITEBYTECODE= $(REMOTE)/bin/pytest -q -p no:bqemulator --disable-warnings $(or $(TESTS),tests/slow/remote)

# Starts from the main lock, so that both environments have the same versions where they can.
lock-remote: | $(UV)
	cp requirements/dev.txt requirements/remote.txt
	$(UV) pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate \
		--extra s3 --extra azure --extra hf --extra bigquery \
		setup.py requirements/remote.in --output-file requirements/remote.txt
