# make python  the package, ready to import, in build/python
# make wheel   a wheel that holds the library, SQLite and GEOS

PYTHON ?= /usr/bin/python3
PYTHON_FLAGS = -isystem $$($(PYTHON) -c 'import sysconfig; print(sysconfig.get_path("include"))')
PACKAGE = $(BUILD)/python/arraydb
PACKAGE_FILES = $(patsubst python/%,$(BUILD)/python/%,$(wildcard python/arraydb/*.*)) \
    $(PACKAGE)/_core.abi3.so $(PLUGINS:$(BUILD)/%=$(PACKAGE)/%)

.PHONY: python wheel
python: $(PACKAGE_FILES)

$(BUILD)/obj/python/% $(BUILD)/tidy/python/%: FOLDER_FLAGS = $(PYTHON_FLAGS)

$(PACKAGE)/_core.abi3.so: $(call objects,$(PYTHON_CORE_SOURCES)) $(BUILD)/libarraydb.a
	$(call SHOW,link,$@) $(LINK_SHARED) -Wl,--exclude-libs,ALL $^ $(LIBS) -o $@

$(PACKAGE)/arraydb_%.so: $(BUILD)/arraydb_%.so
	@mkdir -p $(@D) && cp $< $@

$(PACKAGE)/%: python/arraydb/%
	@mkdir -p $(@D) && cp $< $@

$(BUILD)/wheel/made: $(PACKAGE_FILES) python/backend.py python/bundle.sh
	@rm -rf $(@D) && mkdir -p $(@D)/arraydb && cp $(PACKAGE_FILES) $(@D)/arraydb
	@strip --strip-debug $(@D)/arraydb/*.so
	@python/bundle.sh $(@D)/arraydb
	@$(PYTHON) python/backend.py $(@D)/arraydb $(@D) >$@

wheel: $(BUILD)/wheel/made
	@cat $<

$(BUILD)/test/test_python.log: $(BUILD)/wheel/made
