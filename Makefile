# make               the shell, the libraries, the SQLite extension and the plug-ins, in build/
# make deps          installs the system packages that are missing
# make demo          loads the Earth's relief, queries it and draws it
# make test          all tests; `make build/test/test_NAME` builds one
# make test-browser  the page of a zoomable map, in headless Chromium
# make gallery       the pictures of doc/plots.md, from real data
# make sanitize      all tests under AddressSanitizer and UndefinedBehaviorSanitizer
# make soak, tsan, fuzz, coverage, cross: the long tests (doc/testing.md)
# make test-cluster  jobs on a real Slurm, on loopback (doc/cluster.md)
# make lint          clang-format, clang-tidy, flake8 and mypy
# make amalgamation  the files that users copy; `make test-amalgamation` checks them
# make install, uninstall, dist: see doc/install.md
# make wheel         the Python package (doc/python.md)
# make bench         arraydb beside its peers (doc/speed.md)

BUILD ?= build
CFLAGS ?= -O2 -g
WARNINGS ?= -Wall -Wextra -Wconversion -Werror
JOBS ?= $(shell getconf _NPROCESSORS_ONLN)

ifeq ($(MAKELEVEL)$(filter clean,$(MAKECMDGOALS)),0)
MAKEFLAGS += -j$(JOBS)
endif
MAKEFLAGS += --no-builtin-rules --no-print-directory

FEATURES = -DARRAYDB_WITH_PLUGINS -DARRAYDB_WITH_SQLITE -DARRAYDB_WITH_GEOS
COMPILE = $(CC) -std=c11 $(WARNINGS) -fPIC -fvisibility=hidden -pthread $(CPPFLAGS) $(CFLAGS)
LINK = $(CC) $(CFLAGS) $(LDFLAGS)
LINK_SHARED = $(LINK) -shared -Wl,-Bsymbolic
MINIMAL_LIBS = -lz -lm -pthread
CORE_LIBS = -lgeos_c $(MINIMAL_LIBS) -ldl
LIBS = -lsqlite3 $(CORE_LIBS)
# The recipe's shell runs gdal-config, which `make deps` may install after this file is read.
NIFTI_FLAGS ?= -I/usr/include/nifti
GDAL_FLAGS = $$(echo $$(gdal-config --cflags) $$(pkg-config --cflags hdf5 cfitsio) $(NIFTI_FLAGS) | \
    sed 's/-I/-isystem /g')
GDAL_LIBS = $$(gdal-config --libs) $$(pkg-config --libs hdf5 cfitsio) -lnifti2 -ljpeg -lzip
DRAW_FLAGS = $$(pkg-config --cflags cairo-ft | sed 's/-I/-isystem /g')
DRAW_LIBS = $$(pkg-config --libs cairo-ft) -lgif -lm -pthread
DRAW_FONT ?= /usr/share/fonts/truetype/dejavu/DejaVuSans.ttf
LEAFLET ?= /usr/share/javascript/leaflet
SHELL_FLAGS = -DARRAYDB_WITH_LIBEDIT
SHELL_LIBS = -ledit
TEST_FLAGS = -DTEST_BUILD_FOLDER='"$(abspath $(BUILD))"'

# V=1 shows whole commands.
SHOW = $(if $(V),,@echo '$(1) $(2)' &&) mkdir -p $(@D) &&
objects = $(patsubst %.c,$(BUILD)/obj/%.o,$(1))

CORE_SOURCES = $(filter-out src/shell/% src/sql/% src/cluster/%,$(wildcard src/*/*.c))
SQL_SOURCES = $(wildcard src/sql/*.c src/cluster/*.c)
SHELL_SOURCES = $(wildcard shell.c src/shell/*.c)
FORMATS_SOURCES = $(wildcard ext/formats/*.c)
DRAW_SOURCES = $(wildcard ext/draw/*.c)
TEST_SOURCES = $(wildcard test/test_*.c)
SUPPORT_SOURCES = $(filter-out $(TEST_SOURCES),$(wildcard test/*.c))
PYTHON_CORE_SOURCES = $(wildcard python/core/*.c)
EXAMPLE_SOURCES = $(wildcard doc/examples/*.c)
SOURCES = $(CORE_SOURCES) $(SQL_SOURCES) $(SHELL_SOURCES) $(FORMATS_SOURCES) $(DRAW_SOURCES) \
    $(TEST_SOURCES) $(SUPPORT_SOURCES) $(EXAMPLE_SOURCES) $(PYTHON_CORE_SOURCES) bench/gdal_read.c
HEADERS = $(wildcard arraydb.h src/*/*.h ext/*/*.h test/*.h python/core/*.h)

LIBRARY_OBJECTS = $(call objects,$(CORE_SOURCES) $(SQL_SOURCES))
PLUGINS = $(BUILD)/arraydb_formats.so $(BUILD)/arraydb_draw.so
PRODUCTS = $(BUILD)/arraydb $(BUILD)/libarraydb.so $(BUILD)/libarraydb.a $(BUILD)/arraydb.so \
    $(PLUGINS)

.PHONY: all deps demo test sanitize lint lint-tools amalgamation test-amalgamation bench clean FORCE
.SECONDARY:
.DELETE_ON_ERROR:

all: $(PRODUCTS)

clean:
	rm -rf $(BUILD)

# ---- System packages ----

deps:
	@tools/packages.sh gcc libc6-dev binutils zlib1g-dev libsqlite3-dev sqlite3 libgdal-dev \
	    pkgconf libhdf5-dev libcfitsio-dev libnifti2-dev libgeos-dev gdal-bin libcmocka-dev \
	    libjpeg-dev libzip-dev libeccodes-tools \
	    libcairo2-dev libgif-dev fonts-dejavu-core libjs-leaflet python3-pil \
	    python3-gdal python3-h5py python3-netcdf4 python3-zarr python3-xarray python3-geopandas \
	    python3-dev python3-venv python3-pip python3-pytest patchelf cmake \
	    libedit-dev --optional ferret-datasets

# In `make deps test`, nothing else may start before the packages are there.
AFTER_DEPS = $(filter deps,$(MAKECMDGOALS))

lint-tools: $(AFTER_DEPS)
	@tools/packages.sh clang clang-format clang-tidy flake8 mypy

# ---- Products ----

# Rewritten only when the flags differ, so that a change of flags rebuilds everything.
$(BUILD)/flags: FORCE $(AFTER_DEPS)
	@mkdir -p $(@D)
	@echo '$(COMPILE) $(FEATURES)' | cmp -s - $@ || echo '$(COMPILE) $(FEATURES)' >$@

$(BUILD)/obj/ext/formats/% $(BUILD)/tidy/ext/formats/% $(BUILD)/tidy/bench/gdal_%: \
    FOLDER_FLAGS = $(GDAL_FLAGS)
$(BUILD)/obj/ext/draw/% $(BUILD)/tidy/ext/draw/%: FOLDER_FLAGS = $(DRAW_FLAGS)
$(BUILD)/obj/src/shell/% $(BUILD)/tidy/src/shell/%: FOLDER_FLAGS = $(SHELL_FLAGS)
$(BUILD)/obj/test/% $(BUILD)/tidy/test/%: FOLDER_FLAGS = $(TEST_FLAGS)

$(BUILD)/obj/%.o: %.c $(BUILD)/flags
	$(call SHOW,compile,$<) $(COMPILE) $(FEATURES) $(FOLDER_FLAGS) -MMD -MP -c $< -o $@

$(BUILD)/obj/loadable/%.o: src/%.c $(BUILD)/flags
	$(call SHOW,compile,$< (loadable)) \
	    $(COMPILE) $(FEATURES) -DARRAYDB_SQLITE_LOADABLE -MMD -MP -c $< -o $@

# One object, in which only the public names stay global.
define ARCHIVE_LIBRARY
$(call SHOW,link,$@) $(LD) -r $^ -o $(@:.a=.o)
@objcopy --localize-hidden $(@:.a=.o)
@rm -f $@ && $(AR) rcs $@ $(@:.a=.o) && rm $(@:.a=.o)
endef

LINK_SHELL = $(call SHOW,link,$@) $(LINK) $^ $(SHELL_LIBS) $(LIBS) -o $@

$(BUILD)/libarraydb.a: $(LIBRARY_OBJECTS)
	$(ARCHIVE_LIBRARY)

$(BUILD)/libarraydb.so: $(LIBRARY_OBJECTS)
	$(call SHOW,link,$@) $(LINK_SHARED) -Wl,-soname,$(@F) $^ $(LIBS) -o $@

$(BUILD)/arraydb.so: $(call objects,$(CORE_SOURCES) $(SQL_SOURCES:src/%=loadable/%))
	$(call SHOW,link,$@) $(LINK_SHARED) $^ $(CORE_LIBS) -o $@

$(BUILD)/arraydb_formats.so: $(call objects,$(FORMATS_SOURCES))
	$(call SHOW,link,$@) $(LINK_SHARED) $^ $(GDAL_LIBS) $(CORE_LIBS) -o $@

# What pictures and maps need of other packages goes into the plug-in, so that it works anywhere.
$(BUILD)/assets.c: ext/draw/map.js ext/draw/map.css tools/embed.sh | $(AFTER_DEPS)
	$(call SHOW,write,$@) ls $(DRAW_FONT) $(LEAFLET)/leaflet.css $(LEAFLET)/leaflet.min.js >/dev/null
	@{ echo '#include <stddef.h>'; \
	    tools/embed.sh asset_font <$(DRAW_FONT); \
	    cat $(LEAFLET)/leaflet.css ext/draw/map.css | tools/embed.sh asset_styles; \
	    { sed '/\*\//q' $(LEAFLET)/leaflet.js; grep -v '^//#' $(LEAFLET)/leaflet.min.js; \
	        cat ext/draw/map.js; } | tools/embed.sh asset_script; } >$@

$(BUILD)/obj/assets.o: $(BUILD)/assets.c $(BUILD)/flags
	$(call SHOW,compile,$<) $(COMPILE) -c $< -o $@

$(BUILD)/arraydb_draw.so: $(call objects,$(DRAW_SOURCES)) $(BUILD)/obj/assets.o
	$(call SHOW,link,$@) $(LINK_SHARED) $^ $(DRAW_LIBS) -o $@

$(BUILD)/arraydb: $(call objects,$(SHELL_SOURCES)) $(BUILD)/libarraydb.a
	$(LINK_SHELL)

$(BUILD)/examples/%: $(BUILD)/obj/doc/examples/%.o $(BUILD)/libarraydb.a
	$(call SHOW,link,$@) $(LINK) $^ $(LIBS) -o $@

demo: all
	@doc/examples/demo.sh $(BUILD) $(BUILD)/demo

gallery: all
	@doc/gallery/make.sh $(BUILD)

# ---- Tests ----

TESTS = $(TEST_SOURCES:%.c=$(BUILD)/%)
TEST_SCRIPTS = $(wildcard test/test_*.sh)
TEST_LOGS = $(TESTS:=.log) $(TEST_SCRIPTS:%.sh=$(BUILD)/%.log)
EXAMPLES = $(EXAMPLE_SOURCES:doc/%.c=$(BUILD)/%)

# A test that opens no handle and includes no higher layer is built from the lowest layers alone.
tests_with = $(patsubst %.c,$(BUILD)/%,$(shell grep -lE '$(1)' $(TEST_SOURCES) /dev/null))
UPPER_LAYERS = catalog|array|format|query|plot|transfer|api|sql
LOW_TESTS := $(filter-out $(call tests_with,arraydb \*|arraydb_open|src/($(UPPER_LAYERS))/), \
    $(call tests_with,src/(base|store|codec)/))
CODEC_TESTS := $(filter $(call tests_with,src/codec/),$(LOW_TESTS))
HIGH_TESTS = $(filter-out $(LOW_TESTS),$(TESTS))

$(BUILD)/support.a: $(call objects,$(SUPPORT_SOURCES))
$(BUILD)/store.a: $(call objects,$(wildcard src/base/*.c src/store/*.c))
$(BUILD)/codec.a: $(call objects,$(wildcard src/base/*.c src/codec/*.c))
$(BUILD)/internal.a: $(LIBRARY_OBJECTS)
$(addprefix $(BUILD)/,support.a store.a codec.a internal.a):
	@rm -f $@ && $(AR) rcs $@ $^

$(CODEC_TESTS): $(BUILD)/codec.a
$(LOW_TESTS): $(BUILD)/store.a
$(HIGH_TESTS): $(BUILD)/internal.a | $(PLUGINS:$(BUILD)/%=$(BUILD)/test/%)
$(filter $(BUILD)/test/test_prompt,$(TESTS)): | $(BUILD)/arraydb
$(filter $(BUILD)/test/test_sql_two_copies,$(TESTS)): | $(BUILD)/arraydb.so

$(TESTS): $(BUILD)/test/%: $(BUILD)/obj/test/%.o $(BUILD)/support.a
	$(call SHOW,link,$@) $(LINK) $^ -lcmocka $(LIBS) -o $@

# A program finds plug-ins beside itself.
$(BUILD)/test/%.so: $(BUILD)/%.so
	@mkdir -p $(@D) && ln -sf ../$(@F) $@

$(BUILD)/test/%.log: test/%.sh $(PRODUCTS) $(EXAMPLES) FORCE
	@tools/run_test.sh $@ $< $(BUILD)

$(BUILD)/%.log: $(BUILD)/% FORCE
	@tools/run_test.sh $@ $<

test: $(TEST_LOGS)
	@tools/count_tests.sh $^

# The page of a map, in a browser.
.PHONY: gallery test-browser
test-browser: all
	@tools/packages.sh chromium chromium-driver python3-selenium
	@/usr/bin/python3 -B test/map_page.py $(BUILD)

# The tests of SQL again, with the newest SQLite from conda-forge in place of the system's.
NEWEST_SQLITE = $(abspath $(BUILD))/newest-sqlite
SQL_LOGS = $(filter $(BUILD)/test/test_sql% $(BUILD)/test/test_vfs%,$(TEST_LOGS))

$(NEWEST_SQLITE)/bin/sqlite3:
	micromamba create --yes --prefix $(NEWEST_SQLITE) --override-channels --channel conda-forge sqlite

.PHONY: test-newest-sqlite
test-newest-sqlite: $(NEWEST_SQLITE)/bin/sqlite3 $(PRODUCTS) $(EXAMPLES) \
    $(filter $(TESTS),$(SQL_LOGS:.log=))
	@$< --version
	@LD_LIBRARY_PATH=$(NEWEST_SQLITE)/lib PATH=$(NEWEST_SQLITE)/bin:$$PATH $(MAKE) $(SQL_LOGS)
	@tools/count_tests.sh $(SQL_LOGS)

SANITIZERS = -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer

# The runtimes of GCC 12 and Clang 14 guess where a plug-in's thread-local storage lies. For some
# addresses they guess wrong, and the leak check crashes (google/sanitizers#1322).
export ASAN_OPTIONS ?= intercept_tls_get_addr=0

# A host that loads the sanitized extension must load the sanitizer's runtime first.
sanitize: $(AFTER_DEPS)
	@ARRAYDB_TEST_PRELOAD=$$($(CC) -print-file-name=libasan.so) \
	    $(MAKE) BUILD=$(BUILD)/sanitize CFLAGS='-O1 -g1 $(SANITIZERS)' test

# ---- The amalgamation ----

AMALGAMATION = $(BUILD)/amalgamation
CHECKED = $(BUILD)/amalgamation-test
AS_A_USER = $(CC) -std=c11 $(WARNINGS)
# Tests that call what the amalgamation hides, themselves or through their support, are left out.
INNER_SUPPORT = random_map|search_twin|shape_trial|sql_file
INNER_TESTS = $(call tests_with,include "(../src/|../ext/|$(INNER_SUPPORT))|TEST_BUILD_FOLDER)
PUBLIC_TESTS = $(filter-out $(INNER_TESTS),$(TESTS))

amalgamation: $(addprefix $(AMALGAMATION)/,arraydb.c arraydb.h shell.c arraydb_formats.c \
    arraydb_draw.c)

$(AMALGAMATION)/arraydb.c: arraydb.c $(CORE_SOURCES) $(SQL_SOURCES) $(HEADERS) tools/amalgamate.awk
	$(call SHOW,write,$@) awk -f tools/amalgamate.awk arraydb.c >$@

$(AMALGAMATION)/shell.c: $(SHELL_SOURCES) $(HEADERS) tools/amalgamate.awk
	$(call SHOW,write,$@) awk -f tools/amalgamate.awk $(SHELL_SOURCES) >$@

$(AMALGAMATION)/arraydb_formats.c: $(FORMATS_SOURCES) $(HEADERS) tools/amalgamate.awk
	$(call SHOW,write,$@) awk -f tools/amalgamate.awk $(FORMATS_SOURCES) >$@

$(AMALGAMATION)/arraydb_draw.c: $(DRAW_SOURCES) $(HEADERS) $(BUILD)/assets.c tools/amalgamate.awk
	$(call SHOW,write,$@) awk -f tools/amalgamate.awk $(DRAW_SOURCES) | cat - $(BUILD)/assets.c >$@

$(AMALGAMATION)/arraydb.h: arraydb.h
	$(call SHOW,write,$@) cp $< $@

# The minimal build, with no flag that a user would not give.
$(CHECKED)/arraydb: $(addprefix $(AMALGAMATION)/,arraydb.c shell.c arraydb.h) $(BUILD)/flags
	$(call SHOW,compile,$@) $(AS_A_USER) $(filter %.c,$^) $(MINIMAL_LIBS) -o $@

$(CHECKED)/arraydb.o: $(addprefix $(AMALGAMATION)/,arraydb.c arraydb.h) $(BUILD)/flags
	$(call SHOW,compile,$@) $(AS_A_USER) -O2 $(FEATURES) -c $< -o $@

$(CHECKED)/arraydb_formats.so: $(addprefix $(AMALGAMATION)/,arraydb_formats.c arraydb.h) \
    $(BUILD)/flags
	$(call SHOW,compile,$@) $(AS_A_USER) -O2 -fPIC -shared $(GDAL_FLAGS) $< $(GDAL_LIBS) -o $@

$(CHECKED)/arraydb_draw.so: $(AMALGAMATION)/arraydb_draw.c $(BUILD)/flags
	$(call SHOW,compile,$@) $(AS_A_USER) -O2 -fPIC -shared $(DRAW_FLAGS) $< $(DRAW_LIBS) -o $@

# The amalgamation hides the boxes and numbers that the tests' own twins work with.
$(CHECKED)/test_%: $(BUILD)/obj/test/test_%.o $(BUILD)/support.a $(CHECKED)/arraydb.o \
    $(call objects,src/array/box.c) $(BUILD)/store.a \
    | $(CHECKED)/arraydb_formats.so $(CHECKED)/arraydb_draw.so
	$(call SHOW,link,$@) $(LINK) $^ -lcmocka $(LIBS) -o $@

$(CHECKED)/test_shell.log: test/test_shell.sh $(CHECKED)/arraydb FORCE
	@tools/run_test.sh $@ $< $(CHECKED)

test-amalgamation: $(PUBLIC_TESTS:$(BUILD)/test/%=$(CHECKED)/%.log) $(CHECKED)/test_shell.log
	@$(AS_A_USER) -fsyntax-only arraydb.c
	@$(AS_A_USER) -fsyntax-only $(FEATURES) -DARRAYDB_SQLITE_LOADABLE $(AMALGAMATION)/arraydb.c
	@tools/count_tests.sh $^

# ---- Installing, and Python ----

include install/install.mk python/python.mk

# ---- The long tests ----

include test/safety.mk test/fuzz/fuzz.mk test/cross/cross.mk test/cluster/cluster.mk

# ---- Lint. `make build/tidy/src/base/pool.ok` checks one file. ----

PYTHON_SOURCES = $(wildcard bench/*.py tools/*.py python/*.py python/arraydb/*.py python/arraydb/*.pyi)

$(BUILD)/tidy/%.ok: %.c .clang-tidy .clang-format | lint-tools
	$(call SHOW,lint,$<) clang-format --dry-run -Werror $<
	@$(CC) $(FEATURES) $(FOLDER_FLAGS) -MM -MP -MT $@ $< -MF $(@:.ok=.d)
	@clang-tidy --quiet $< -- -std=c11 $(WARNINGS) $(FEATURES) $(FOLDER_FLAGS) >$(@:.ok=.txt) 2>&1 \
	    || { cat $(@:.ok=.txt); exit 1; }
	@touch $@

lint: $(SOURCES:%.c=$(BUILD)/tidy/%.ok) | lint-tools
	clang-format --dry-run -Werror arraydb.c $(HEADERS)
	flake8 $(PYTHON_SOURCES) test
	mypy --cache-dir $(BUILD)/mypy --ignore-missing-imports --disallow-untyped-defs $(PYTHON_SOURCES)

# ---- The benchmark. PEERS may name a conda environment that has the peers already. ----

PEERS ?= $(BUILD)/peers

$(PEERS)/bin/python:
	micromamba create --yes --prefix $(abspath $(PEERS)) --override-channels --channel conda-forge \
	    --file bench/peers.txt

# OpenBLAS is to choose its own kernels.
bench: all python $(PEERS)/bin/python
	@tools/packages.sh libsqlite3-mod-spatialite time
	@env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE \
	    $(PEERS)/bin/python bench/run.py --build $(BUILD) $(BENCH)

-include $(wildcard $(SOURCES:%.c=$(BUILD)/obj/%.d) $(SOURCES:%.c=$(BUILD)/tidy/%.d) \
    $(BUILD)/obj/loadable/*/*.d)
