# The first release, built from git's history, to compare the working tree with.
RELEASED_COMMIT := cbf43c384f99c9ca31ba7056483dc51dddfd1605
RELEASED := build/released

.PHONY: test-released bench-released

$(RELEASED)/built: | install
	@git cat-file -e $(RELEASED_COMMIT) || { echo "This needs the whole history: git fetch --unshallow" >&2; exit 2; }
	rm -rf $(@D) && mkdir -p $(@D)
	git archive $(RELEASED_COMMIT) setup.py README.md shardmill transforms beam_jobs | tar -x -C $(@D)
	cd $(@D) && "$(abspath $(BIN))/python" setup.py --quiet build_ext --inplace
	touch $@

test-released: install $(RELEASED)/built
	$(BIN)/pytest -q -rs tests/slow/released

bench-released: install $(RELEASED)/built
	$(BENCH) --parts $(or $(BENCH_PARTS),released workers)
