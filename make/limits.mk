# Inputs past each limit, and the cases that once took too much memory, each under a cap.
.PHONY: test-limits

test-limits: install
	$(BIN)/pytest -q tests/slow/test_limits.py tests/slow/limits
