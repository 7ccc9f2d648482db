# Wheels for Linux and macOS on x86-64 and arm64, all built on one machine by Zig's C compiler: see docs/install.md.
ZIG_ENV := .venvs/zig
ARM_ROOT := .venvs/arm64
WHEEL_FOLDER ?= dist
WHEEL_TAGS := manylinux_2_28_x86_64 manylinux_2_28_aarch64 macosx_12_0_x86_64 macosx_12_0_arm64

ZIG_TARGET_manylinux_2_28_x86_64 := x86_64-linux-gnu.2.28
ZIG_TARGET_manylinux_2_28_aarch64 := aarch64-linux-gnu.2.28
ZIG_TARGET_macosx_12_0_x86_64 := x86_64-macos.12.0
ZIG_TARGET_macosx_12_0_arm64 := aarch64-macos.12.0
ZIG_CC = $(abspath $(ZIG_ENV))/bin/python -m ziglang cc -target $(ZIG_TARGET_$*)

.PHONY: wheels source-package test-wheels $(WHEEL_TAGS:%=wheel-%)

$(ZIG_ENV)/installed: | $(UV)
	$(UV) venv --quiet --allow-existing --python $(PYTHON) $(ZIG_ENV)
	$(UV) pip install --quiet --python $(ZIG_ENV)/bin/python ziglang==0.17.0
	touch $@

wheels: $(WHEEL_TAGS:%=wheel-%)

source-package: | $(UV)
	rm -f $(WHEEL_FOLDER)/shardmill-*.tar.gz
	$(UV) build --quiet --python $(PYTHON) --sdist --out-dir $(WHEEL_FOLDER)

# From the source package, so that no object file of another system is reused.
$(WHEEL_TAGS:%=wheel-%): wheel-%: source-package $(ZIG_ENV)/installed
	CC="$(ZIG_CC)" CFLAGS="-fwrapv -g0" LDSHARED="$(ZIG_CC) -shared -s" ARCHFLAGS= \
		$(UV) build --python $(PYTHON) --wheel --config-setting=--build-option=--plat-name=$* \
		--out-dir $(WHEEL_FOLDER) $(WHEEL_FOLDER)/shardmill-*.tar.gz

# Debian's Python for arm64, unpacked and not installed, for QEMU to run.
$(ARM_ROOT)/installed:
	command -v qemu-aarch64 >/dev/null && command -v mmdebstrap >/dev/null || { $(AS_ROOT) apt-get update -qq && \
		$(AS_ROOT) env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends \
		qemu-user mmdebstrap debian-archive-keyring; }
	rm -rf $(ARM_ROOT) && mkdir -p $(ARM_ROOT)
	$(AS_ROOT) mmdebstrap --quiet --variant=extract --architectures=arm64 --skip=check/qemu \
		--include=python3.11,libstdc++6 bookworm - | tar -x -C $(ARM_ROOT) --exclude=./dev
	test -x $(ARM_ROOT)/usr/bin/python3.11 && touch $@

test-wheels: install wheels $(ARM_ROOT)/installed
	WHEEL_FOLDER="$(abspath $(WHEEL_FOLDER))" UV="$(abspath $(UV))" ZIG_PYTHON="$(abspath $(ZIG_ENV))/bin/python" \
		ARM_ROOT="$(abspath $(ARM_ROOT))" $(BIN)/pytest -q $(or $(TESTS),tests/slow/wheels)
