# The recipes that take too long for `make test` on their public data.
.PHONY: test-recipes

test-recipes: install
	$(BIN)/pytest -q -rP tests/slow/test_sequence_recipes.py tests/slow/test_language_model.py
