# Thin wrappers over CMake. CMAKE_FLAGS reaches the configure step, and ARGS reaches `convkit bench` or pytest.
BUILD ?= build
PYTHON ?= python3
JOBS ?= $(shell nproc)
MAKEFLAGS += --no-print-directory

.PHONY: all bench test test-python test-packaging peers clean

all:
	@cmake -S . -B $(BUILD) --log-level=WARNING $(CMAKE_FLAGS)
	@cmake --build $(BUILD) --parallel $(JOBS)

# A CPU takes ResNet-50's layers at batch 1, not the list's 64.
bench: all
	@batch=$$($(BUILD)/bin/convkit info --device cuda >/dev/null 2>&1 || echo --batch 1); \
	set -x; $(BUILD)/bin/convkit bench cases/resnet50.csv $$batch $(ARGS)

test: all
	@cmake --build $(BUILD) --parallel $(JOBS) --target tests
	ctest --test-dir $(BUILD) --output-on-failure --parallel $(JOBS)

# Both need tests/python/requirements.txt. The second installs from a checkout, an sdist and a git URL, in some minutes.
PYTEST = PYTHONPATH=$(abspath $(BUILD))/python $(PYTHON) -m pytest -q -rs tests/python

test-python: all
	$(PYTEST) -m 'not from_source' $(ARGS)

test-packaging: all
	$(PYTEST) -m from_source $(ARGS)

peers:
	cmake -D PEERS_DIR=$(abspath $(BUILD))/peers -P cmake/fetch_peers.cmake
	@$(MAKE) all

clean:
	rm -rf $(BUILD)
