# Pairs, words and aligned values against release 0.23 of `tokenizers`, which is an overlay on the main environment.
OLD_TOKENIZERS := .venvs/old-tokenizers

.PHONY: test-old-tokenizers

$(OLD_TOKENIZERS)/installed: .venv/installed | $(UV)
	$(UV) pip install --quiet --python $(BIN)/python --no-deps --target $(OLD_TOKENIZERS) "tokenizers~=0.23.0"
	touch $@

test-old-tokenizers: install $(OLD_TOKENIZERS)/installed
	OLD_TOKENIZERS="$(abspath $(OLD_TOKENIZERS))" $(BIN)/pytest -q --hub tests/slow/old_tokenizers

test-tokenizers: test-old-tokenizers
