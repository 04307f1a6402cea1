# make soak      the tests of crashes, failures, damage and kills, at full size
# make tsan      the tests with threads, under ThreadSanitizer
# make coverage  the branches of store/ and codec/ that their tests take, which must be 90%
# make camera    a minute of frames at 1 kHz, with the latency of the appends

.PHONY: soak tsan coverage camera run-tests

test_logs = $(patsubst %,$(BUILD)/test/test_%.log,$(1))

run-tests: $(call test_logs,$(ONLY))
	@tools/count_tests.sh $^

SOAK_TESTS = crashes faults damage processes store_faults store_damage store_sharing \
    records_model records_safety

soak: $(AFTER_DEPS)
	@ARRAYDB_TEST_SCALE=25 ARRAYDB_TEST_TIMEOUT=3600 $(MAKE) run-tests ONLY='$(SOAK_TESTS)'
	@grep -hE '^([0-9]+ [a-z]|without)' $(call test_logs,$(SOAK_TESTS))

TSAN_TESTS = processes store_sharing store_random array array_api array_safety array_upkeep language \
    read_paths write_threads records_model

tsan: $(AFTER_DEPS)
	@TSAN_OPTIONS=halt_on_error=1 $(MAKE) run-tests ONLY='$(TSAN_TESTS)' PLUGINS= \
	    BUILD=$(BUILD)/tsan CFLAGS='-O1 -g1 -fsanitize=thread -DARRAYDB_BASELINE_ONLY'

# llvm-cov counts the branches of the source. gcov counts those of each inlined copy, live or dead.
COVERAGE = $(BUILD)/coverage
COVERED_TESTS = codec checksum store_damage store_faults store_random store_sharing store_space \
    damage faults read_paths write_threads
COVERED_PROGRAMS = $(COVERED_TESTS:%=-object $(COVERAGE)/test/test_%)

coverage: $(AFTER_DEPS)
	@tools/packages.sh clang libclang-rt-dev llvm
	@rm -f $(COVERAGE)/*.profraw
	@LLVM_PROFILE_FILE=$(abspath $(COVERAGE))/%m.profraw $(MAKE) run-tests ONLY='$(COVERED_TESTS)' \
	    PLUGINS= BUILD=$(COVERAGE) CC=clang CFLAGS= COVERING=1
	@llvm-profdata merge $(COVERAGE)/*.profraw -o $(COVERAGE)/all.profdata
	@for folder in store codec; do \
	    llvm-cov report -instr-profile $(COVERAGE)/all.profdata \
	        $(wordlist 2,99,$(COVERED_PROGRAMS)) src/$$folder >$(COVERAGE)/$$folder.txt && \
	    awk -v folder=$$folder 'END { print folder "/:", $$NF, "of", $$(NF - 2), "branches"; \
	        exit $$NF + 0 < 90 }' $(COVERAGE)/$$folder.txt || exit 1; \
	done

ifdef COVERING
LDFLAGS += -fprofile-instr-generate
$(BUILD)/obj/src/store/% $(BUILD)/obj/src/codec/%: \
    FOLDER_FLAGS = -O1 -fprofile-instr-generate -fcoverage-mapping
endif

SOURCES += bench/camera.c

$(BUILD)/camera: $(call objects,bench/camera.c) $(BUILD)/libarraydb.a
	$(call SHOW,link,$@) $(LINK) $^ $(LIBS) -o $@

camera: $(BUILD)/camera
	$< $(BUILD)/camera.adb 60 100
