/* fuzz_csv.c: any bytes as a CSV file. What is read is written, and must read back as many rows. */
#include "harness.h"

#include "../../src/api/handle.h"
#include "../../src/format/csv.h"

void fuzz_make_seeds(void) {
    static const char *const seeds[] = {
        "\xef\xbb\xbfname;lat;lon\r\n\"Pont; Nord\";45,75;4,85\r\nB;;\r\n",
        "# note\nTitle,,\n\nid,time,wkt\n007,2024-02-29T23:30:00.5+02:00,POINT EMPTY\n",
        "id,time,wkt\n0E8,29 Feb 2024 11:30 PM,\"POLYGON((0 0,1 0,1 1,0 0))\"\n",
        "sep=|\na|a|\n'=1|\"x\"\"\ny\"|1,234.5e-3\nNA|true|-inf\r",
        "y\tm\td\tx\n1975\t6\t27\t13/01/2024\n1975\t06\t1.5\t1.2.2024 9:05\n",
    };
    for (size_t i = 0; i < BASE_COUNT(seeds); i++) {
        harness_add_seed(seeds[i], strlen(seeds[i]));
    }
    harness_add_seed("\xff\xfe"
                     "a\0,\0b\0\n\0"
                     "1\0,\0\xe9\0",
                     16);
}

typedef struct counter {
    row_stream stream;
    row_stream *source;
    size_t count;
} counter;

static int count_rows(worker *w, row_stream *s, arraydb_rows *out) {
    counter *c = (counter *)s;
    int rc = c->source->next(w, c->source, out);
    if (rc == ARRAYDB_OK) c->count += out->count;
    return rc;
}

static int copy_file(worker *w, const char *path, const arraydb_import_options *options,
                     buffer *out, size_t *count) {
    arena a = {0};
    csv_file *file;
    int rc = csv_open(w, &a, path, path, options, &file);
    if (rc == ARRAYDB_OK) {
        counter c = {{.table = csv_rows(file)->table, .next = count_rows}, csv_rows(file), 0};
        rc = csv_write(w, &c.stream, ',', sink_to_buffer(out));
        *count = c.count;
    }
    arena_free(w, &a);
    return rc;
}

void fuzz_run(span input) {
    static const arraydb_import_options defaults = {0};
    static const arraydb_import_options stated = {.time = "y,m,d", .encoding = "latin1"};
    simulated_disk *disk = simulated_disk_new();
    simulated_disk_put(disk, "a.csv", input.bytes, input.size);
    arraydb *db;
    harness_require(harness_open(disk, ":memory:", ARRAYDB_OPEN_CREATE, &db) == ARRAYDB_OK);
    worker *w = api_start(db);
    buffer copy = {0};
    size_t count = 0;
    bool is_stated = input.size > 0 && input.bytes[0] == 'y';
    if (copy_file(w, "a.csv", is_stated ? &stated : &defaults, &copy, &count) == ARRAYDB_OK) {
        size_t again = 0;
        simulated_disk_put(disk, "b.csv", copy.bytes, copy.size);
        /* Names that are numbers may be taken for a row. */
        if (copy_file(w, "b.csv", &defaults, &copy, &again) == ARRAYDB_OK) {
            harness_require(again == count || again == count + 1);
        }
    }
    buffer_free(w, &copy);
    harness_close(db);
    simulated_disk_free(disk);
}
