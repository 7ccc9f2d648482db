# Files that PySpark, `datasets` and `webdataset` write: see docs/formats.md. Needs Java 17 and Maven.
PRODUCERS := .venvs/producers

.PHONY: test-producers lock-producers

$(PRODUCERS)/installed: requirements/producers.txt | $(UV)
	@command -v mvn >/dev/null || { echo "Install Java 17 and Maven (Debian: apt-get install maven)." >&2; exit 2; }
	$(UV) venv --quiet --allow-existing --python $(PYTHON) $(PRODUCERS)
	$(UV) pip install --quiet --python $(PRODUCERS)/bin/python -r requirements/producers.txt
	rm -rf $(PRODUCERS)/jars
	mvn --batch-mode --quiet org.apache.maven.plugins:maven-dependency-plugin:2.8:copy \
		-Dartifact=org.apache.spark:spark-avro_2.13:$$(sed -n 's/^pyspark==//p' $<) \
		-DoutputDirectory="$(abspath $(PRODUCERS))/jars"
	touch $@

test-producers: install $(PRODUCERS)/installed
	PRODUCERS="$(abspath $(PRODUCERS))" $(BIN)/pytest -q tests/slow/producers

lock-producers: | $(UV)
	$(UV) pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate \
		requirements/producers.in --output-file requirements/producers.txt
