# make fuzz: each libFuzzer target for FUZZ_SECONDS of CPU time; `make fuzz-codec` runs one.

FUZZ_SECONDS ?= 600
FUZZ_SOURCES = $(wildcard test/fuzz/*.c)
FUZZERS = $(patsubst test/fuzz/fuzz_%.c,%,$(wildcard test/fuzz/fuzz_*.c))
FUZZ_FLAGS = -O1 -gline-tables-only $(SANITIZERS) -fsanitize=fuzzer-no-link \
    -DFUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION
FUZZ_MAKE = $(MAKE) BUILD=$(BUILD)/fuzz CC=clang CFLAGS='$(FUZZ_FLAGS)' FUZZING=1
SOURCES += $(FUZZ_SOURCES)
HEADERS += test/fuzz/harness.h

.PHONY: fuzz fuzz-tools

fuzz-tools: $(AFTER_DEPS)
	@tools/packages.sh clang libclang-rt-dev

fuzz: fuzz-tools
	@for name in $(FUZZERS); do $(MAKE) fuzz-$$name || exit 1; done

fuzz-%: fuzz-tools
	@$(FUZZ_MAKE) $(BUILD)/fuzz/fuzz_$*
	@mkdir -p $(BUILD)/fuzz/corpus/$*
	@[ $* != query ] || sed -nE 's/^ *\{?"((select|create|update|insert|alter|drop|explain) [^"]*)".*/\1/p' \
	    test/test_*.c | split -l 1 -a 4 - $(BUILD)/fuzz/corpus/query/seed
	cd $(BUILD)/fuzz && ARRAYDB_FUZZ_SECONDS=$(FUZZ_SECONDS) ARRAYDB_FUZZ_CORPUS=corpus/$* \
	    ./fuzz_$* -artifact_prefix=$*- -print_final_stats=1 corpus/$*

ifdef FUZZING
# Instrumented, the language's kernels take minutes to compile for each instruction set.
$(BUILD)/obj/src/query/%: FOLDER_FLAGS = -DARRAYDB_BASELINE_ONLY
# Tracing the comparisons of loops over cells guides nothing, and takes most of the time.
$(BUILD)/obj/src/codec/kernel.o $(BUILD)/obj/src/store/checksum.o $(BUILD)/obj/test/%: \
    FOLDER_FLAGS += -fno-sanitize-coverage=trace-cmp

$(BUILD)/fuzz_%: $(call objects,test/fuzz/fuzz_%.c test/fuzz/harness.c) $(BUILD)/support.a \
    $(call objects,$(CORE_SOURCES))
	$(call SHOW,link,$@) $(LINK) -fsanitize=fuzzer $^ -lcmocka $(CORE_LIBS) -o $@
endif
