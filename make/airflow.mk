# The DAGs of deploy/airflow/, on real Airflow: see docs/airflow.md. `airflow` is the newest 3, and `airflow2` is 2.11.
AIRFLOWS := airflow airflow2

.PHONY: test-airflow test-airflow3 test-airflow2 lock-airflow

$(AIRFLOWS:%=.venvs/%/installed): .venvs/%/installed: requirements/%.txt setup.py | $(UV) $(KERNELS)
	$(UV) venv --quiet --allow-existing --python $(PYTHON) $(@D)
	$(UV) pip install --quiet --python $(@D)/bin/python -r $<
	$(UV) pip install --quiet --python $(@D)/bin/python --no-deps --editable .
	touch $@

test-airflow: test-airflow3 test-airflow2
test-airflow3: .venvs/airflow/installed install
test-airflow2: .venvs/airflow2/installed install

# Each run imports Airflow anew: let Python keep the bytecode of the small part of the environment that is used.
test-airflow3 test-airflow2:
	PYTHONDONTWRITEBYTECODE= $(dir $(filter .venvs/%,$^))bin/pytest -q tests/slow/airflow

lock-airflow: | $(UV)
	for name in $(AIRFLOWS); do \
		$(UV) pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate \
			setup.py requirements/$$name.in --output-file requirements/$$name.txt || exit; \
	done
