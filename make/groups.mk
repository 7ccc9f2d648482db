# `group` on many more random jobs than `make test` tries, and on more rows than fit in its memory.
.PHONY: test-groups

GROUP_SEEDS ?= 100

test-groups: install
	SHARDMILL_GROUP_SEEDS=$(GROUP_SEEDS) $(BIN)/pytest -q tests/shardmill/grouping/test_against_reference.py \
		tests/slow/test_long_groups.py
