# make cross: the minimal build and its tests on other platforms; `make cross-aarch64` does one.
# The amalgamation is compiled once for each, with its internals exposed so that all tests link.

CROSS = $(BUILD)/cross
CROSS_PLATFORMS = clang single i386 aarch64 windows
CROSS_PACKAGES = clang g++ gcc-12-multilib gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user \
    gcc-mingw-w64-x86-64-posix wine wine64 xz-utils bzip2

PORTABLE_TESTS = box checksum codec array array_api damage crashes faults embedding \
    language aggregates npy
# The accuracy of functions is judged by the C library's long doubles, and MinGW's are too poor.
POSIX_TESTS = $(PORTABLE_TESTS) array_upkeep math os
# qemu-user cannot start a thread in a forked child.
NATIVE_TESTS = $(POSIX_TESTS) processes

# For each platform: its compiler, what runs its programs, and its tests.
clang_CC = clang
clang_TESTS = $(NATIVE_TESTS)
single_CC = gcc -DARRAYDB_NO_THREADS
single_TESTS = $(NATIVE_TESTS)
i386_CC = gcc -m32 -idirafter /usr/include/x86_64-linux-gnu
i386_TESTS = $(NATIVE_TESTS)
aarch64_CC = aarch64-linux-gnu-gcc
aarch64_RUN = qemu-aarch64 -L /usr/aarch64-linux-gnu
aarch64_TESTS = $(POSIX_TESTS)
windows_CC = x86_64-w64-mingw32-gcc -static
windows_RUN = env WINEPREFIX=$(abspath $(CROSS))/wine WINEDEBUG=-all wine
windows_TESTS = $(PORTABLE_TESTS)
windows_SUFFIX = .exe

SOURCES += test/cross/answers.c

.PHONY: cross cross-tools cross-run

cross-tools: $(AFTER_DEPS)
	@tools/packages.sh $(CROSS_PACKAGES)
	@for name in zlib cmocka; do \
	    [ -e $(CROSS)/$$name/CMakeLists.txt ] || tools/debian_source.sh $$name $(CROSS)/$$name; \
	done

cross: $(CROSS_PLATFORMS:%=cross-%) $(BUILD)/libarraydb.a
	$(CXX) -std=c++11 $(WARNINGS) -pedantic test/cross/from_cpp.cpp $(BUILD)/libarraydb.a $(LIBS) \
	    -o $(CROSS)/from_cpp && $(CROSS)/from_cpp
	! nm --undefined-only $(CROSS)/single/arraydb.o | grep pthread

cross-%: cross-tools amalgamation $(CROSS)/answers.txt
	@$(MAKE) cross-run PLATFORM=$*

$(CROSS)/answers.txt: $(call objects,test/cross/answers.c) $(BUILD)/libarraydb.a
	$(call SHOW,write,$@) $(LINK) $^ $(LIBS) -o $(CROSS)/answers
	@$(CROSS)/answers $(CROSS)/answers.adb >$@

ifdef PLATFORM
HERE = $(CROSS)/$(PLATFORM)
CROSS_CC = $($(PLATFORM)_CC) -isystem $(CROSS)/zlib -isystem $(CROSS)/cmocka/include
SUFFIX = $($(PLATFORM)_SUFFIX)
ZLIB_PARTS = adler32 compress crc32 deflate inffast inflate inftrees trees uncompr zutil
CROSS_SUPPORT = support array_model codec_sample codec_twin edge_values failing_allocator \
    fingerprint language sample_files simulated_disk store_twin trial
CMOCKA_HAS = INTTYPES_H MALLOC_H SIGNAL_H STRINGS_H GCC_THREAD_LOCAL_STORAGE STRUCT_TIMESPEC

$(HERE)/arraydb.o: $(AMALGAMATION)/arraydb.c $(AMALGAMATION)/arraydb.h
	$(call SHOW,compile,$@) $(CROSS_CC) -std=c11 $(WARNINGS) -O2 -DARRAYDB_EXPOSE_INTERNALS -c $< -o $@

$(HERE)/zlib/%.o: $(CROSS)/zlib/%.c
	@mkdir -p $(@D) && $(CROSS_CC) -w -O1 -c $< -o $@

$(HERE)/cmocka.o: $(CROSS)/cmocka/src/cmocka.c
	@mkdir -p $(@D) && $(CROSS_CC) -w $(CMOCKA_HAS:%=-DHAVE_%) -c $< -o $@

$(HERE)/%.o: test/%.c
	@mkdir -p $(@D) && $(CROSS_CC) -std=c11 -O1 -MMD -MP -c $< -o $@

$(HERE)/support.a: $(CROSS_SUPPORT:%=$(HERE)/%.o) $(HERE)/cmocka.o $(ZLIB_PARTS:%=$(HERE)/zlib/%.o)
	@rm -f $@ && $$($(CROSS_CC) -print-prog-name=ar) rcs $@ $^

$(HERE)/%.log: $(HERE)/%.o $(HERE)/arraydb.o $(HERE)/support.a FORCE
	@$(CROSS_CC) $(filter-out FORCE,$^) -lm -pthread -o $(HERE)/$*$(SUFFIX)
	@tools/run_test.sh $@ $($(PLATFORM)_RUN) $(HERE)/$*$(SUFFIX)

# Each platform must give the same answers as this machine, and write the same file.
cross-run: $($(PLATFORM)_TESTS:%=$(HERE)/test_%.log) $(HERE)/cross/answers.o
	@$(CROSS_CC) $(lastword $^) $(HERE)/arraydb.o $(HERE)/support.a -lm -pthread \
	    -o $(HERE)/answers$(SUFFIX)
	@$($(PLATFORM)_RUN) $(HERE)/answers$(SUFFIX) $(HERE)/answers.adb >$(HERE)/answers.txt
	@diff --strip-trailing-cr $(CROSS)/answers.txt $(HERE)/answers.txt
	@cmp $(CROSS)/answers.adb $(HERE)/answers.adb
	@printf '$(PLATFORM): ' && tools/count_tests.sh $(filter %.log,$^)

-include $(wildcard $(HERE)/*.d)
endif
