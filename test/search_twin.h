/* search_twin.h: the naive twin of searches and joins: every row, tested by plain GEOS. */
#ifndef TEST_SEARCH_TWIN_H
#define TEST_SEARCH_TWIN_H

#include "random_table.h"

#include "../src/api/handle.h"
#include "../src/records/search.h"

typedef struct search_twin_row {
    int64_t id;
    row_value values[RANDOM_TIME + 1];
    struct GEOSGeom_t *geometry; /* NULL for a null */
    bool is_placed;              /* neither null nor empty */
    bool is_point;
    double x;
    double y;
} search_twin_row;

/* A stored table with a time, and its rows by id. It must not move. */
typedef struct search_twin {
    const char *name;
    random_table table;
    size_t count;
    search_twin_row **rows;
    int64_t last_id;
} search_twin;

/* Creates the table, and then inserts, deletes and updates until it has about `count` rows. */
void search_twin_store(arraydb *db, const char *name, test_random *random, arraydb_shape shape,
                       int srid, random_spread spread, size_t count, search_twin *out);
void search_twin_free(search_twin *t);

/* NULL if there is none. */
const search_twin_row *search_twin_find(const search_twin *t, int64_t id);
const search_twin_row *search_twin_pick(test_random *random, const search_twin *t); /* not null */

typedef enum search_twin_answer {
    SEARCH_TWIN_NO,
    SEARCH_TWIN_EITHER, /* GEOS cannot tell, or rounding decides */
    SEARCH_TWIN_YES
} search_twin_answer;

search_twin_answer search_twin_relate(const search_twin_row *a, relation_kind kind,
                                      const search_twin_row *b);
search_twin_answer search_twin_meets(const search_twin_row *row, geo_box window);

/* Infinite unless both are placed. GEOS has none on the sphere, so there it is the angle between
 * unit vectors, or for lines and polygons the library's own distance. */
double search_twin_distance(worker *w, int srid, const search_twin_row *a,
                            const search_twin_row *b);
bool search_twin_is_close(int srid, double first, double second);
search_twin_answer search_twin_is_within(int srid, double distance, double limit);

/* ---- Calls of search.h ---- */

/* A handle in memory, with a random number of threads, budget and instruction set. */
arraydb *search_twin_database(test_random *random);
const row_source *search_twin_open(api_call *call, const char *text);

typedef struct search_twin_pair {
    int64_t left; /* or the id of a row */
    int64_t right;
    double distance;
} search_twin_pair;

typedef struct search_twin_pairs {
    size_t count;
    search_twin_pair *pairs; /* for free() */
} search_twin_pairs;

/* Reads a join, or the ids and distances of any other stream. */
int search_twin_read(worker *w, row_stream *stream, search_twin_pairs *out);
void search_twin_sort(search_twin_pairs *p);

#endif
