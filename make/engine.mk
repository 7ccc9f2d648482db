# The conversion on Flink: see docs/flink.md. Needs Java 17, Maven and iproute2.
.PHONY: flink-jars test-engine

flink-jars: build/flink-jars/installed

build/flink-jars/installed: deploy/flink/pom.xml
	@command -v mvn >/dev/null || { echo "Install Java 17 and Maven (Debian: apt-get install maven)." >&2; exit 2; }
	rm -rf $(@D)
	mvn --batch-mode --quiet --file $< org.apache.maven.plugins:maven-dependency-plugin:2.8:copy-dependencies \
		-DincludeScope=runtime -DoutputDirectory="$(abspath $(@D))"
	touch $@

test-engine: install flink-jars
	PATH="$(abspath $(BIN)):$$PATH" deploy/flink/with-flink.sh $(BIN)/pytest -q tests/slow/test_flink.py
