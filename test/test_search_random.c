/* test_search_random.c: filters, nearest searches and joins of random tables equal full scans. */
#include "search_twin.h"

#define MOST_CONDITIONS 3
#define MOST_IDS 2000

/* One table to search, and a smaller one whose rows are the operands. */
typedef struct world {
    test_random *random;
    arraydb *db;
    int srid;
    search_twin rows;
    search_twin others;
    api_call call;
} world;

static int64_t between(world *x, int64_t lo, int64_t hi) {
    return test_random_between(x->random, lo, hi);
}

/* Rounds go through all spreads, in the plane and on the sphere, for points and other shapes. */
static void world_start(world *x, test_random *random, int round, size_t points, size_t shapes,
                        size_t others) {
    static const arraydb_shape kinds[] = {ARRAYDB_ANY_SHAPE, ARRAYDB_POLYGON, ARRAYDB_ANY_SHAPE,
                                          ARRAYDB_POINT, ARRAYDB_LINESTRING};
    random_spread spread = (random_spread)(round % RANDOM_SPREADS);
    bool has_points = round / RANDOM_SPREADS % 2 == 0;
    x->random = random;
    x->db = search_twin_database(random);
    x->srid = round / RANDOM_SPREADS / 2 % 2 ? 4326 : 0;
    size_t count = has_points ? points : shapes;
    if (spread == RANDOM_AT_ONE_POINT) count /= 4; /* GEOS is slow where all boxes meet */
    search_twin_store(x->db, "rows", random, has_points ? ARRAYDB_POINT : kinds[between(x, 0, 2)],
                      x->srid, spread, count, &x->rows);
    search_twin_store(x->db, "others", random, kinds[between(x, 0, 4)], x->srid, spread, others,
                      &x->others);
    assert_ok(x->db, api_enter(x->db, ARRAYDB_READ, &x->call));
}

static void world_end(world *x) {
    assert_ok(x->db, api_leave(&x->call, ARRAYDB_OK));
    search_twin_free(&x->rows);
    search_twin_free(&x->others);
    assert_int_equal(arraydb_close(x->db), ARRAYDB_OK);
}

static double distance_of(world *x, const search_twin_row *a, const search_twin_row *b) {
    return search_twin_distance(x->call.worker, x->srid, a, b);
}

static double random_distance(world *x) {
    static const double degrees[] = {0, 0.01, 1, 1, 2.5, 30, 200};
    return degrees[between(x, 0, BASE_COUNT(degrees) - 1)] * (x->srid ? 111195 : 1);
}

static search_twin_pairs read_all(world *x, row_stream *stream) {
    search_twin_pairs found;
    assert_ok(x->db, search_twin_read(x->call.worker, stream, &found));
    return found;
}

/* ---- Filters ---- */

typedef struct filter {
    size_t count;
    search_condition conditions[MOST_CONDITIONS];
    const search_twin_row *operands[MOST_CONDITIONS];
    int64_t ids[MOST_CONDITIONS][MOST_IDS];
} filter;

static geo_box random_window(world *x) {
    static const double reach[RANDOM_SPREADS][2] = {{180, 90}, {9, 9}, {180, 90}, {180, 90}};
    const double *most = reach[x->rows.table.spread];
    double at[4];
    for (int i = 0; i < 4; i++) {
        at[i] = (double)between(x, (int64_t)-most[i % 2], (int64_t)most[i % 2]);
    }
    return (geo_box){at[0], fmin(at[1], at[3]), at[2] + (at[0] == at[2]),
                     fmax(at[1], at[3]) + (at[1] == at[3])};
}

static void random_range(world *x, search_condition *c) {
    static const int columns[] = {RANDOM_COUNT, RANDOM_VALUE, RANDOM_TIME};
    c->column = columns[between(x, 0, 2)];
    arraydb_type type = row_number_type(x->rows.table.columns[c->column].type);
    const row_value *ends[2];
    do {
        ends[0] = &search_twin_pick(x->random, &x->rows)->values[c->column];
        ends[1] = &search_twin_pick(x->random, &x->rows)->values[c->column];
    } while (ends[0]->is_null || ends[1]->is_null);
    bool is_falling = number_less(type, ends[1]->number, ends[0]->number);
    c->low = ends[is_falling]->number;
    c->high = ends[!is_falling]->number;
}

static void random_ids(world *x, int64_t *ids, search_condition *c) {
    int64_t step = between(x, 0, 1) ? 5 : 300;
    c->ids = ids;
    c->id_count = (size_t)between(x, 0, between(x, 0, 1) ? 40 : MOST_IDS);
    for (size_t i = 0; i < c->id_count; i++) {
        ids[i] = (i > 0 ? ids[i - 1] : -2) + between(x, 1, step);
    }
}

static void random_filter(world *x, size_t least, filter *f) {
    f->count = (size_t)between(x, (int64_t)least, between(x, 1, MOST_CONDITIONS));
    for (size_t i = 0; i < f->count; i++) {
        search_condition *c = &f->conditions[i];
        f->operands[i] = search_twin_pick(x->random, &x->others);
        int64_t test = between(x, SEARCH_RANGE, SEARCH_IDS + 3);
        *c = (search_condition){.test = test > SEARCH_IDS ? SEARCH_RELATION : (search_test)test,
                                .column = (int)between(x, RANDOM_GEOM, RANDOM_TIME),
                                .bytes = f->operands[i]->values[RANDOM_GEOM].bytes,
                                .box = random_window(x),
                                .relation = (relation_kind)between(x, 0, RELATION_COUNT - 1),
                                .distance = random_distance(x)};
        if (c->test == SEARCH_RANGE) random_range(x, c);
        if (c->test == SEARCH_IDS) random_ids(x, f->ids[i], c);
        if (c->test == SEARCH_BYTES) {
            c->column = RANDOM_KIND;
            c->bytes = f->operands[i]->values[RANDOM_KIND].bytes;
        }
    }
}

static bool passes_plain_test(world *x, const search_condition *c, const search_twin_row *row) {
    const row_value *value = &row->values[c->column];
    arraydb_type type = row_number_type(x->rows.table.columns[c->column].type);
    if (c->test == SEARCH_IDS) {
        size_t i = 0;
        while (i < c->id_count && c->ids[i] < row->id) {
            i++;
        }
        return i < c->id_count && c->ids[i] == row->id;
    }
    if (value->is_null || c->test == SEARCH_NULL) return value->is_null && c->test == SEARCH_NULL;
    if (c->test == SEARCH_RANGE) {
        return !number_less(type, value->number, c->low) &&
               !number_less(type, c->high, value->number);
    }
    return c->test == SEARCH_NOT_NULL ||
           (value->bytes.size == c->bytes.size &&
            memcmp(value->bytes.bytes, c->bytes.bytes, c->bytes.size) == 0);
}

static search_twin_answer passes(world *x, const filter *f, const search_twin_row *row) {
    search_twin_answer all = SEARCH_TWIN_YES;
    for (size_t i = 0; i < f->count && all != SEARCH_TWIN_NO; i++) {
        const search_condition *c = &f->conditions[i];
        search_twin_answer one;
        if (c->test == SEARCH_WINDOW) {
            one = search_twin_meets(row, c->box);
        } else if (c->test == SEARCH_RELATION) {
            one = search_twin_relate(row, c->relation, f->operands[i]);
        } else if (c->test == SEARCH_DISTANCE) {
            one = search_twin_is_within(x->srid, distance_of(x, row, f->operands[i]), c->distance);
        } else {
            one = passes_plain_test(x, c, row) ? SEARCH_TWIN_YES : SEARCH_TWIN_NO;
        }
        all = BASE_MIN(all, one);
    }
    return all;
}

/* Some of the conditions go into a filter of a filter. */
static const row_source *apply(world *x, const filter *f) {
    const row_source *rows = search_twin_open(&x->call, "rows");
    size_t first = (size_t)between(x, 0, (int64_t)f->count);
    worker *w = x->call.worker;
    assert_ok(x->db, search_filter(w, &x->call.arena, rows, f->conditions, first, &rows));
    assert_ok(x->db, search_filter(w, &x->call.arena, rows, f->conditions + first, f->count - first,
                                   &rows));
    return rows;
}

static void check_answer(search_twin_answer answer, bool is_found, int64_t left, int64_t right,
                         int what) {
    if (answer != (is_found ? SEARCH_TWIN_NO : SEARCH_TWIN_YES)) return;
    fail_msg("%" PRId64 " with %" PRId64 " is %s (%d)", left, right, is_found ? "wrong" : "missing",
             what);
}

/* The rows that a filter keeps, checked against the twin. */
static search_twin_pairs check_filter(world *x, const filter *f, const row_source *rows) {
    row_stream *stream;
    assert_ok(x->db, search_stream(x->call.worker, &x->call.arena, rows, NULL, &stream));
    search_twin_pairs found = read_all(x, stream);
    search_twin_sort(&found);
    size_t next = 0;
    for (size_t i = 0; i < x->rows.count; i++) {
        const search_twin_row *row = x->rows.rows[i];
        bool is_found = next < found.count && found.pairs[next].left == row->id;
        check_answer(passes(x, f, row), is_found, row->id, 0,
                     f->count ? (int)f->conditions[0].test : -1);
        next += is_found;
    }
    assert_int_equal(next, found.count);
    return found;
}

/* The twin of just those rows. It shares them, and its list is for free(). */
static search_twin filtered_twin(world *x, const filter *f, const row_source *rows) {
    search_twin_pairs found = check_filter(x, f, rows);
    search_twin kept = {.count = found.count, .rows = calloc(found.count + 1, sizeof *kept.rows)};
    for (size_t i = 0; kept.rows && i < found.count; i++) {
        kept.rows[i] = (search_twin_row *)search_twin_find(&x->rows, found.pairs[i].left);
    }
    free(found.pairs);
    return kept;
}

static void filters_equal_a_scan(void **state) {
    for (int round = 0; round < test_rounds(16); round++) {
        world x;
        world_start(&x, *state, round, 6000, 500, 40);
        for (int i = 0; i < 12; i++) {
            filter f;
            random_filter(&x, 1, &f);
            free(check_filter(&x, &f, apply(&x, &f)).pairs);
        }
        world_end(&x);
    }
}

/* ---- Nearest ---- */

/* `found` has the ids in `right`. Of two rows at one place, the twin knows which comes first. */
static void check_nearest(world *x, const search_twin_row *from, const search_twin *among, size_t k,
                          double radius, const search_twin_pair *found, size_t count) {
    bool *is_found = calloc((size_t)among->last_id + 1, sizeof *is_found);
    assert_true(count <= k);
    for (size_t i = 0; is_found && i < count; i++) {
        const search_twin_row *row = search_twin_find(among, found[i].right);
        assert_non_null(row);
        assert_true(search_twin_is_close(x->srid, found[i].distance, distance_of(x, from, row)));
        assert_true(found[i].distance <= radius);
        assert_true(
            i == 0 || found[i - 1].distance < found[i].distance ||
            (found[i - 1].distance == found[i].distance && found[i - 1].right < found[i].right));
        is_found[row->id] = true;
    }
    const search_twin_row *last = count == k ? search_twin_find(among, found[k - 1].right) : NULL;
    for (size_t i = 0; is_found && i < among->count; i++) {
        const search_twin_row *row = among->rows[i];
        if (is_found[row->id] || !row->is_placed || !from->is_placed) continue;
        double distance = distance_of(x, from, row);
        double limit = last ? found[k - 1].distance : radius;
        bool is_tie =
            last && ((distance == 0 && limit == 0) ||
                     (row->is_point && last->is_point && row->x == last->x && row->y == last->y));
        if (is_tie) {
            assert_true(row->id > last->id);
        } else {
            check_answer(search_twin_is_within(x->srid, distance, limit), false, from->id, row->id,
                         (int)k);
        }
    }
    free(is_found);
}

static void nearest_rows_equal_a_scan(void **state) {
    for (int round = 0; round < test_rounds(16); round++) {
        world x;
        world_start(&x, *state, round, 5000, 300, 40);
        for (int i = 0; i < 2; i++) {
            filter f;
            random_filter(&x, 0, &f);
            const row_source *rows = apply(&x, &f);
            search_twin kept = filtered_twin(&x, &f, rows);
            kept.last_id = x.rows.last_id;
            const search_twin_row *from = search_twin_pick(x.random, &x.others);
            double radius = i == 0 ? (double)INFINITY : random_distance(&x);
            row_stream *stream;
            assert_ok(x.db, search_nearest(x.call.worker, &x.call.arena, rows, NULL,
                                           from->values[RANDOM_GEOM].bytes, radius, &stream));
            search_twin_pairs found = read_all(&x, stream);
            for (size_t n = 0; n < found.count; n++) {
                found.pairs[n].right = found.pairs[n].left;
            }
            check_nearest(&x, from, &kept, SIZE_MAX, radius, found.pairs, found.count);
            free(found.pairs);
            free(kept.rows);
        }
        world_end(&x);
    }
}

static void check_nearest_join(world *x, const search_twin *left, const search_twin *right,
                               size_t k, double radius, search_twin_pairs found) {
    size_t seen = 0;
    for (size_t i = 0; i < left->count; i++) {
        size_t first = 0;
        while (first < found.count && found.pairs[first].left != left->rows[i]->id) {
            first++;
        }
        size_t end = first;
        while (end < found.count && found.pairs[end].left == left->rows[i]->id) {
            end++;
        }
        check_nearest(x, left->rows[i], right, k, radius, found.pairs + first, end - first);
        seen += end - first;
    }
    assert_int_equal(seen, found.count);
    free(found.pairs);
}

static void nearest_joins_equal_a_scan(void **state) {
    static const size_t counts[] = {1, 3, 10, 16, 17, 100};
    for (int round = 0; round < test_rounds(16); round++) {
        world x;
        world_start(&x, *state, round, 5000, 150, 12);
        size_t k = counts[between(&x, 0, BASE_COUNT(counts) - 1)];
        double radius = between(&x, 0, 2) ? (double)INFINITY : random_distance(&x);
        search_twin places;
        assert_ok(x.db, api_leave(&x.call, ARRAYDB_OK));
        search_twin_store(x.db, "places", x.random, ARRAYDB_POINT, x.srid,
                          (random_spread)between(&x, 0, 2), 30, &places);
        assert_ok(x.db, api_enter(x.db, ARRAYDB_READ, &x.call));
        const search_twin *lefts[] = {&x.others, &places};
        for (size_t i = 0; i < BASE_COUNT(lefts); i++) {
            row_stream *stream;
            assert_ok(x.db,
                      join_nearest(x.call.worker, &x.call.arena,
                                   search_twin_open(&x.call, lefts[i]->name),
                                   search_twin_open(&x.call, "rows"), (int64_t)k, radius, &stream));
            check_nearest_join(&x, lefts[i], &x.rows, k, radius, read_all(&x, stream));
        }
        search_twin_free(&places);
        world_end(&x);
    }
}

/* ---- Joins. RELATION_COUNT stands for a distance. ---- */

static void check_join(world *x, const search_twin *left, const search_twin *right,
                       relation_kind kind, double limit, search_twin_pairs found) {
    search_twin_sort(&found);
    const search_twin_pair *next = found.pairs;
    for (size_t i = 0; i < left->count * right->count; i++) {
        const search_twin_row *a = left->rows[i / right->count];
        const search_twin_row *b = right->rows[i % right->count];
        bool is_found =
            next < found.pairs + found.count && next->left == a->id && next->right == b->id;
        if (kind == RELATION_COUNT) {
            double distance = distance_of(x, a, b);
            check_answer(search_twin_is_within(x->srid, distance, limit), is_found, a->id, b->id,
                         -1);
            assert_true(!is_found || search_twin_is_close(x->srid, next->distance, distance));
        } else {
            check_answer(search_twin_relate(a, kind, b), is_found, a->id, b->id, (int)kind);
        }
        next += is_found;
    }
    assert_ptr_equal(next, found.pairs + found.count);
    free(found.pairs);
}

static void joins_equal_a_scan(void **state) {
    for (int round = 0; round < test_rounds(16); round++) {
        world x;
        world_start(&x, *state, round, 600, 90, 24);
        filter f;
        random_filter(&x, 0, &f);
        f.count = between(&x, 0, 2) == 0 ? f.count : 0;
        const row_source *sources[] = {apply(&x, &f), search_twin_open(&x.call, "others")};
        search_twin kept = filtered_twin(&x, &f, sources[0]);
        const search_twin *twins[] = {&kept, &x.others};
        for (relation_kind kind = 0; kind <= RELATION_COUNT; kind++) {
            if (kind != RELATION_COUNT && between(&x, 0, 1)) continue;
            size_t left = (size_t)between(&x, 0, 1);
            double limit = random_distance(&x);
            worker *w = x.call.worker;
            row_stream *stream;
            assert_ok(x.db, kind == RELATION_COUNT ? join_distance(w, &x.call.arena, sources[left],
                                                                   sources[!left], limit, &stream)
                                                   : join_relation(w, &x.call.arena, sources[left],
                                                                   sources[!left], kind, &stream));
            check_join(&x, twins[left], twins[!left], kind, limit, read_all(&x, stream));
        }
        free(kept.rows);
        world_end(&x);
    }
}

int main(void) {
    test_random random = test_random_start();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_prestate(filters_equal_a_scan, &random),
        cmocka_unit_test_prestate(nearest_rows_equal_a_scan, &random),
        cmocka_unit_test_prestate(nearest_joins_equal_a_scan, &random),
        cmocka_unit_test_prestate(joins_equal_a_scan, &random),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
