# make install, uninstall  under PREFIX and DESTDIR (doc/install.md)
# make dist                the source archive and the amalgamation's, in build/dist

PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
INCLUDEDIR ?= $(PREFIX)/include
LIBDIR ?= $(PREFIX)/lib
MANDIR ?= $(PREFIX)/share/man

VERSION := $(shell sed -n 's/.*ARRAYDB_VERSION "\(.*\)"/\1/p' arraydb.h)
SONAME = libarraydb.so.$(firstword $(subst ., ,$(VERSION)))
STAGE = $(BUILD)/install
# Where the loader does not look by itself, programs are told where the library is.
RPATH = $(if $(filter /usr /usr/local,$(PREFIX)),,-Wl,-rpath,$${libdir})
LDCONFIG = [ -n '$(DESTDIR)' ] || [ "$$(id -u)" != 0 ] || ldconfig

.PHONY: install uninstall dist test-dist

# What is installed differs from the build in one object, which knows the plug-ins' folder.
STAGED_OBJECTS = $(filter-out %/src/format/plugin.o,$(LIBRARY_OBJECTS)) $(STAGE)/plugin.o

$(STAGE)/folders: FORCE
	@mkdir -p $(@D)
	@echo '$(INCLUDEDIR) $(LIBDIR)' | cmp -s - $@ || echo '$(INCLUDEDIR) $(LIBDIR)' >$@

$(STAGE)/plugin.o: src/format/plugin.c $(call objects,src/format/plugin.c) $(STAGE)/folders
	$(call SHOW,compile,$<) $(COMPILE) $(FEATURES) \
	    -DARRAYDB_PLUGIN_FOLDER='"$(LIBDIR)/arraydb"' -c $< -o $@

$(STAGE)/libarraydb.a: $(STAGED_OBJECTS)
	$(ARCHIVE_LIBRARY)

$(STAGE)/libarraydb.so.$(VERSION): $(STAGED_OBJECTS)
	$(call SHOW,link,$@) $(LINK_SHARED) -Wl,-soname,$(SONAME) $^ $(LIBS) -o $@

$(STAGE)/arraydb: $(call objects,$(SHELL_SOURCES)) $(STAGE)/libarraydb.a
	$(LINK_SHELL)

$(STAGE)/%: install/%.in $(STAGE)/folders arraydb.h
	@sed -e 's|@INCLUDEDIR@|$(INCLUDEDIR)|' -e 's|@LIBDIR@|$(LIBDIR)|' -e 's|@LIBS@|$(LIBS)|' \
	    -e 's|@VERSION@|$(VERSION)|' -e 's|@SONAME@|$(SONAME)|' -e 's|@RPATH@|$(RPATH)|' $< >$@

CMAKE_FILES = arraydbConfig.cmake arraydbConfigVersion.cmake
LIBRARIES = libarraydb.a libarraydb.so.$(VERSION)
LOADABLES = $(BUILD)/arraydb.so $(PLUGINS)

install: $(addprefix $(STAGE)/,arraydb $(LIBRARIES) arraydb.pc $(CMAKE_FILES)) $(LOADABLES)
	install -d '$(DESTDIR)$(BINDIR)' '$(DESTDIR)$(INCLUDEDIR)' '$(DESTDIR)$(MANDIR)/man1' \
	    $(foreach folder,arraydb pkgconfig cmake/arraydb,'$(DESTDIR)$(LIBDIR)/$(folder)')
	install $(STAGE)/arraydb '$(DESTDIR)$(BINDIR)'
	install -m 644 arraydb.h '$(DESTDIR)$(INCLUDEDIR)'
	install -m 644 install/arraydb.1 '$(DESTDIR)$(MANDIR)/man1'
	install -m 644 $(addprefix $(STAGE)/,$(LIBRARIES)) '$(DESTDIR)$(LIBDIR)'
	install -m 644 $(LOADABLES) '$(DESTDIR)$(LIBDIR)/arraydb'
	install -m 644 $(STAGE)/arraydb.pc '$(DESTDIR)$(LIBDIR)/pkgconfig'
	install -m 644 $(addprefix $(STAGE)/,$(CMAKE_FILES)) '$(DESTDIR)$(LIBDIR)/cmake/arraydb'
	ln -sf libarraydb.so.$(VERSION) '$(DESTDIR)$(LIBDIR)/$(SONAME)'
	ln -sf $(SONAME) '$(DESTDIR)$(LIBDIR)/libarraydb.so'
	ln -sf arraydb/arraydb.so '$(DESTDIR)$(LIBDIR)/arraydb.so'
	ln -sfr '$(DESTDIR)$(BINDIR)/arraydb' '$(DESTDIR)$(LIBDIR)/arraydb/arraydb'
	@$(LDCONFIG)

INSTALLED_IN_LIBDIR = $(LIBRARIES) $(SONAME) libarraydb.so arraydb.so pkgconfig/arraydb.pc \
    $(addprefix arraydb/,arraydb $(notdir $(LOADABLES))) $(addprefix cmake/arraydb/,$(CMAKE_FILES))

uninstall:
	rm -f '$(DESTDIR)$(BINDIR)/arraydb' '$(DESTDIR)$(INCLUDEDIR)/arraydb.h' \
	    '$(DESTDIR)$(MANDIR)/man1/arraydb.1' \
	    $(foreach file,$(INSTALLED_IN_LIBDIR),'$(DESTDIR)$(LIBDIR)/$(file)')
	-rmdir '$(DESTDIR)$(LIBDIR)/arraydb' '$(DESTDIR)$(LIBDIR)/cmake/arraydb'
	@$(LDCONFIG)

# The sources are those of the last commit.
dist: amalgamation
	@mkdir -p $(BUILD)/dist
	git archive --prefix=arraydb-$(VERSION)/ -o $(BUILD)/dist/arraydb-$(VERSION).tar.gz HEAD
	tar -czf $(BUILD)/dist/arraydb-amalgamation-$(VERSION).tar.gz --owner=0 --group=0 \
	    --transform 's|^|arraydb-amalgamation-$(VERSION)/|' LICENSE \
	    -C $(AMALGAMATION) $$(ls $(AMALGAMATION))

# ---- Tests ----

$(BUILD)/test/installed: $(PRODUCTS) $(wildcard install/*)
	@rm -rf $@
	@$(MAKE) --silent install PREFIX=$(abspath $@) LDCONFIG=true

$(BUILD)/test/test_install.log: $(BUILD)/test/installed

test-dist: dist
	@install/test_dist.sh $(abspath $(BUILD))/dist/arraydb-$(VERSION).tar.gz
