/* csv_roles.c: finds the columns of coordinates and of a time, by their names. */
#include "csv_parts.h"

#include <stdio.h>

#define CSV_MAX_WORD 64

#define CSV_LONGITUDES \
    "lon long lng longitude londd londeg longdd longitudedd longitudedeg decimallongitude "
#define CSV_LATITUDES "lat latitude latdd latdeg latitudedd latitudedeg decimallatitude "

bool csv_name_is(const char *name, const char *words) {
    uint8_t word[CSV_MAX_WORD];
    size_t size = 0;
    for (; name && *name && *name != '(' && *name != '[' && size < sizeof word; name++) {
        if (!strchr(" _-.", *name)) word[size++] = (uint8_t)*name;
    }
    return size > 0 && csv_is_one_of((span){word, size}, words);
}

static int csv_first_named(const csv_file *file, const char *words) {
    for (int i = 0; i < file->width; i++) {
        if (csv_name_is(file->names[i], words)) return i;
    }
    return -1;
}

/* The one column with a name like "Station latitude", or -1. */
static int csv_only_one_ending(const csv_file *file, const char *words) {
    int found = -1;
    for (int i = 0; i < file->width; i++) {
        const char *last = file->names[i];
        for (const char *c = last; c && *c && *c != '(' && *c != '['; c++) {
            if (strchr(" _.", *c) && c[1] && c[1] != '(' && c[1] != '[') last = c + 1;
        }
        if (!csv_name_is(last, words)) continue;
        if (found >= 0) return -1;
        found = i;
    }
    return found;
}

static void csv_guess_coordinates(csv_file *file) {
    static const char *const pairs[][2] = {
        {CSV_LONGITUDES, CSV_LATITUDES}, {"easting ", "northing "}, {"x ", "y "}};
    for (size_t i = 0; i < BASE_COUNT(pairs); i++) {
        file->x = csv_first_named(file, pairs[i][0]);
        file->y = csv_first_named(file, pairs[i][1]);
        if (file->x >= 0 && file->y >= 0) return;
    }
    file->x = csv_only_one_ending(file, "lon lng longitude ");
    file->y = csv_only_one_ending(file, "lat latitude ");
    if (file->x < 0 || file->y < 0) file->x = file->y = -1;
}

/* A column with an empty name goes by c1, c2 and so on. */
static int csv_find_field(worker *w, const csv_file *file, const char *option, span name,
                          int *out) {
    char wanted[ARRAYDB_MAX_NAME + 1];
    snprintf(wanted, sizeof wanted, "%.*s", (int)name.size, name.bytes);
    for (*out = 0; *out < file->width; ++*out) {
        char numbered[CSV_MAX_WORD];
        snprintf(numbered, sizeof numbered, "c%d", *out + 1);
        arraydb_column column = {.name = file->names[*out] ? file->names[*out] : numbered};
        arraydb_table table = {.column_count = 1, .columns = &column};
        if (row_column_named(&table, wanted) == 0) return ARRAYDB_OK;
    }
    return worker_fail(w, ARRAYDB_ERROR, "%s names the column '%s', which the file lacks", option,
                       wanted);
}

static span csv_span_of(const char *text) {
    return (span){(const uint8_t *)text, strlen(text)};
}

static int csv_find_time_parts(worker *w, csv_file *file) {
    int rc = ARRAYDB_OK;
    for (const char *rest = file->options->time; rest && *rest && rc == ARRAYDB_OK;) {
        if (file->time_part_count == CSV_TIME_PARTS) {
            return worker_fail(w, ARRAYDB_ERROR,
                               "--time takes at most the columns of a year, "
                               "month, day, hour, minute and second");
        }
        span name = {(const uint8_t *)rest, strcspn(rest, ",")};
        rc = csv_find_field(w, file, "--time", name, &file->time_parts[file->time_part_count++]);
        rest += name.size + strspn(rest + name.size, ", ");
    }
    return rc;
}

int csv_find_roles(worker *w, csv_file *file) {
    const arraydb_import_options *options = file->options;
    if (!options->x != !options->y) return worker_fail(w, ARRAYDB_ERROR, "--x and --y go together");
    if (!options->x) {
        csv_guess_coordinates(file);
        return csv_find_time_parts(w, file);
    }
    int rc = csv_find_field(w, file, "--x", csv_span_of(options->x), &file->x);
    if (rc == ARRAYDB_OK) rc = csv_find_field(w, file, "--y", csv_span_of(options->y), &file->y);
    return rc == ARRAYDB_OK ? csv_find_time_parts(w, file) : rc;
}
