BUILD ?= build
CFLAGS ?= -O2 -g
WARNINGS = -Wall -Wextra -Wconversion -Werror
ALL_CFLAGS = -std=c11 $(WARNINGS) -fPIC -fvisibility=hidden -pthread -MMD -MP $(CFLAGS)
LIBS = -lz -lm -pthread

CORE_SOURCES = $(filter-out src/shell/% src/sql/%,$(wildcard src/*/*.c))
CORE_OBJECTS = $(CORE_SOURCES:%.c=$(BUILD)/obj/%.o)
TEST_SUPPORT = $(patsubst %.c,$(BUILD)/obj/%.o,$(filter-out test/test_%,$(wildcard test/*.c)))
TESTS = $(patsubst %.c,$(BUILD)/%,$(wildcard test/test_*.c))

.PHONY: all test
.SECONDARY:

all: $(BUILD)/internal.a

$(BUILD)/obj/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(ALL_CFLAGS) -c $< -o $@

$(BUILD)/internal.a: $(CORE_OBJECTS)
	rm -f $@
	$(AR) rcs $@ $^

$(BUILD)/test_support.a: $(TEST_SUPPORT)
	rm -f $@
	$(AR) rcs $@ $^

$(BUILD)/test/%: $(BUILD)/obj/test/%.o $(BUILD)/test_support.a $(BUILD)/internal.a
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $^ -lcmocka $(LIBS) -o $@

test: $(TESTS)
	@for test in $^; do $$test || exit 1; done

-include $(wildcard $(BUILD)/obj/*/*.d $(BUILD)/obj/*/*/*.d)
