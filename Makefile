# Thin wrappers over CMake. CMAKE_FLAGS reaches the configure step, and ARGS reaches `convkit bench` or pytest.
BUILD ?= build
PYTHON ?= python3
JOBS ?= $(shell nproc)
MAKEFLAGS += --no-print-directory

.PHONY: all bench test test-python test-packaging test-sanitizers test-threads test-aarch64 fuzz peers clean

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

# $(call instrumented,FOLDER,SANITIZERS,TARGETS[,OPTIONS]) builds in a folder of its own, without the slow parts.
define instrumented
@cmake -S . -B $(BUILD)/$1 --log-level=WARNING -DCONVKIT_SANITIZE=$2 -DCMAKE_BUILD_TYPE=Debug \
	-DCMAKE_C_FLAGS_DEBUG='-Og -g1' -DCONVKIT_X86_KERNELS=OFF -DCONVKIT_PEERS=OFF -DCONVKIT_PYTHON=OFF $4 $(CMAKE_FLAGS)
@CTEST_PARALLEL_LEVEL=$(JOBS) cmake --build $(BUILD)/$1 --parallel $(JOBS) --target $3
endef

comma := ,

test-sanitizers:
	$(call instrumented,sanitizers,address$(comma)undefined,test_sanitizers)

test-threads:
	$(call instrumented,threads,thread,test_threads)
	ctest --test-dir $(BUILD)/threads --output-on-failure --no-tests=error --tests-regex '^threads$$'

# Needs Clang. Each harness runs for FUZZ_SECONDS, and an input that fails is left in $(BUILD)/fuzz.
HARNESSES ?= cases results steering problems
FUZZ_SECONDS ?= 60

fuzz:
	$(call instrumented,fuzz,fuzzer-no-link$(comma)address$(comma)undefined,$(HARNESSES:%=fuzz_%),\
		-DCMAKE_C_COMPILER=clang -DCONVKIT_FUZZ_SECONDS=$(FUZZ_SECONDS))

# qemu is slow, so this takes random cases, which reach every kind of kernel, and the library's own tests.
test-aarch64:
	@cmake -S . -B $(BUILD)/aarch64 --log-level=WARNING -DCMAKE_TOOLCHAIN_FILE=cmake/aarch64.cmake \
		-DCONVKIT_PEERS=OFF -DCONVKIT_PYTHON=OFF $(CMAKE_FLAGS)
	@cmake --build $(BUILD)/aarch64 --parallel $(JOBS) --target test_aarch64

peers:
	cmake -D PEERS_DIR=$(abspath $(BUILD))/peers -P cmake/fetch_peers.cmake
	@$(MAKE) all

clean:
	rm -rf $(BUILD)
