/* instant.c: a collation for each calendar. */
#include "instant.h"

#include "../format/row.h"

#define INSTANT_LONGEST_WRITTEN ((int)sizeof "2008-06-16T12:30:00.000000Z" - 1)
#define INSTANT_SOUND_FILTERS_VERSION 3042000
#define INSTANT_BLOOM_FILTER 0x80000u /* among the optimizations of the versions before that */

typedef struct instant_kind {
    const char *name;
    cf_calendar calendar;
} instant_kind;

static const instant_kind instant_kinds[] = {
    {"instant", CF_CALENDAR_STANDARD},      {"instant_proleptic", CF_CALENDAR_PROLEPTIC},
    {"instant_julian", CF_CALENDAR_JULIAN}, {"instant_365_day", CF_CALENDAR_365},
    {"instant_366_day", CF_CALENDAR_366},   {"instant_360_day", CF_CALENDAR_360}};

const char *instant_collation(cf_calendar calendar) {
    for (size_t i = 0; i < BASE_COUNT(instant_kinds); i++) {
        if (instant_kinds[i].calendar == calendar) return instant_kinds[i].name;
    }
    return NULL;
}

bool instant_read(const void *text, int size, cf_calendar calendar, cf_instant *out) {
    cf_time_text copy;
    if (!text || (size_t)size >= sizeof copy.text || memchr(text, 0, (size_t)size)) return false;
    memcpy(copy.text, text, (size_t)size);
    copy.text[size] = '\0';
    worker unheard; /* only its message is touched */
    cf_period period;
    if (cf_time_read(&unheard, copy.text, calendar, &period) != ARRAYDB_OK) return false;
    *out = period.start;
    return true;
}

/* The times of records are read many times as quickly. A text this short has no nanoseconds. */
static bool instant_read_written(const char *text, int size, int64_t *out) {
    return size <= INSTANT_LONGEST_WRITTEN &&
           row_time_scan_usual((span){(const uint8_t *)text, (size_t)size}, out) &&
           (size < INSTANT_LONGEST_WRITTEN || text[size - 1] == 'Z');
}

static int instant_compare(void *context, int a_size, const void *a, int b_size, const void *b) {
    int common = BASE_MIN(a_size, b_size);
    int by_bytes = common > 0 ? memcmp(a, b, (size_t)common) : 0;
    if (by_bytes == 0) by_bytes = a_size - b_size;
    if (by_bytes == 0) return 0;
    cf_calendar calendar = ((const instant_kind *)context)->calendar;
    int64_t times[2];
    if (calendar == CF_CALENDAR_PROLEPTIC && instant_read_written(a, a_size, &times[0]) &&
        instant_read_written(b, b_size, &times[1]))
        return (times[0] > times[1]) - (times[0] < times[1]);
    cf_instant first;
    cf_instant second;
    bool has_first = instant_read(a, a_size, calendar, &first);
    bool has_second = instant_read(b, b_size, calendar, &second);
    if (has_first != has_second) return has_first ? -1 : 1;
    if (!has_first) return by_bytes;
    double between = cf_time_between(first, second);
    return (between > 0) - (between < 0);
}

/* Old versions put a Bloom filter before the index of a join, and hash a text there by its length
 * whatever its collation. So they miss times that are equal and are spelled differently. */
static void instant_shun_bloom_filters(sqlite3 *db) {
    if (sqlite3_libversion_number() >= INSTANT_SOUND_FILTERS_VERSION) return;
    (void)sqlite3_test_control(SQLITE_TESTCTRL_OPTIMIZATIONS, db, INSTANT_BLOOM_FILTER);
}

int instant_register(sqlite3 *db) {
    instant_shun_bloom_filters(db);
    for (size_t i = 0; i < BASE_COUNT(instant_kinds); i++) {
        const instant_kind *kind = &instant_kinds[i];
        int rc =
            sqlite3_create_collation(db, kind->name, SQLITE_UTF8, (void *)kind, instant_compare);
        if (rc != SQLITE_OK) return rc;
    }
    return SQLITE_OK;
}
