/* test_groups.c: grouped and weighted condensers on random arrays, against a naive twin. */
#include "support.h"

#include <math.h>

#define MOST_RANK 4
#define LEAST_LABEL (-3)

typedef enum grouper {
    NO_GROUPS,
    BLOCKS,
    MONTHS,
    CYCLE,
    LABELS,
    GROUPERS
} grouper;
typedef enum condenser {
    SUM,
    MEAN,
    VARIANCE,
    SAMPLE_VARIANCE,
    COUNT,
    LEAST,
    GREATEST,
    CONDENSERS
} condenser;

/* The array `a` has days of the 360-day calendar on one axis. `w` and `ring` have its shape. */
typedef struct trial {
    arraydb_schema schema;
    size_t count;
    double *cells;
    double *weights;
    double *labels;
    double *days;
    int time;
    unsigned along;
    grouper by;
    int64_t block;
    condenser kind;
    bool is_weighted;
    char text[512];
} trial;

static int64_t extent_of(const arraydb_box *b, int axis) {
    return b->hi[axis] - b->lo[axis] + 1;
}

static size_t cells_of(const arraydb_box *b) {
    size_t count = 1;
    for (int axis = 0; axis < b->rank; axis++) {
        count *= (size_t)extent_of(b, axis);
    }
    return count;
}

static void point_of(const arraydb_box *b, size_t offset, int64_t *point) {
    for (int axis = b->rank - 1; axis >= 0; axis--) {
        point[axis] = b->lo[axis] + (int64_t)offset % extent_of(b, axis);
        offset /= (size_t)extent_of(b, axis);
    }
}

static size_t offset_of(const arraydb_box *b, const int64_t *point) {
    int64_t offset = 0;
    for (int axis = 0; axis < b->rank; axis++) {
        assert_true(point[axis] >= b->lo[axis] && point[axis] <= b->hi[axis]);
        offset = offset * extent_of(b, axis) + point[axis] - b->lo[axis];
    }
    return (size_t)offset;
}

static void choose_shape(test_random *r, trial *t, bool is_large) {
    static const arraydb_field field = {.type = ARRAYDB_FLOAT64};
    static const char *const names[] = {"p", "q", "r", "s"};
    int rank = (int)test_random_between(r, 1, MOST_RANK);
    int64_t side = (int64_t)pow(is_large ? 6e5 : 8e3, 1.0 / rank);
    t->schema = (arraydb_schema){.domain.rank = rank, .field_count = 1, .fields = &field};
    for (int axis = 0; axis < rank; axis++) {
        int64_t lo = t->schema.domain.lo[axis] = test_random_between(r, -20, 20);
        t->schema.domain.hi[axis] = lo + test_random_between(r, is_large ? side - 1 : 0, side);
        t->schema.axes[axis].name = names[axis];
        t->schema.axes[axis].tile = test_random_between(r, 0, 1) * (side / 3 + 1);
    }
    t->time = (int)test_random_between(r, 0, rank - 1);
    arraydb_axis *time = &t->schema.axes[t->time];
    time->coordinates = ARRAYDB_COORDINATES_LISTED;
    time->role = ARRAYDB_ROLE_TIME;
    time->units = "days since 2000-01-01";
    time->calendar = "360_day";
    t->count = cells_of(&t->schema.domain);
}

static void fill(test_random *r, trial *t) {
    const arraydb_box *domain = &t->schema.domain;
    size_t steps = (size_t)extent_of(domain, t->time);
    t->cells = test_malloc((3 * t->count + steps) * sizeof(double));
    t->weights = t->cells + t->count;
    t->labels = t->weights + t->count;
    t->days = t->labels + t->count;
    int64_t order = test_random_between(r, -1, 2);
    for (size_t i = 0; i < steps; i++) {
        double share = order == 0 ? test_random_unit(r) : (double)i / (double)steps;
        t->days[i] = floor(900 * (order < 0 ? 1 - share : share));
    }
    for (size_t i = 0; i < t->count; i++) {
        uint64_t bits = test_random_bits(r);
        t->cells[i] = bits % 11 == 0 ? NAN : (double)(bits >> 8 & 127);
        t->weights[i] = bits % 13 == 0 ? NAN : (double)(bits >> 16 & 63) / 100;
        t->labels[i] = bits % 17 == 0 ? NAN : (double)(bits >> 24 & 7) + LEAST_LABEL;
    }
    t->labels[0] = LEAST_LABEL;
}

static void store(arraydb *db, const trial *t, const char *name, const double *cells) {
    const arraydb_box *domain = &t->schema.domain;
    assert_ok(db, arraydb_create(db, name, &t->schema));
    assert_ok(db, arraydb_write(db, name, NULL, cells, t->count * sizeof *cells, NULL));
    assert_ok(db, arraydb_write_coordinates(db, name, t->time, domain->lo[t->time],
                                            domain->hi[t->time], t->days));
}

#define ADD_TEXT(t, ...) \
    snprintf((t)->text + strlen((t)->text), sizeof(t)->text - strlen((t)->text), __VA_ARGS__)

/* Sevenths make the order of a float sum show in its bits. Returns what the cells are divided by.
 */
static double choose_query(test_random *r, trial *t) {
    static const char *const names[] = {"add_cells",   "avg_cells", "var_pop",  "var_samp",
                                        "count_cells", "min_cells", "max_cells"};
    static const char *const operands[] = {"a / 7",      "(float32) a", "(int8) a",
                                           "(uint16) a", "(int32) a",   "(uint64) a"};
    static const char *const groupers[] = {"", "", " by month", " by month of year",
                                           " by (int16) ring"};
    int rank = t->schema.domain.rank;
    t->kind = (condenser)test_random_between(r, 0, CONDENSERS - 1);
    t->by = (grouper)test_random_between(r, 0, GROUPERS - 1);
    t->is_weighted = t->kind <= COUNT && test_random_between(r, 0, 1);
    t->block = test_random_between(r, 1, 9);
    t->along = (unsigned)test_random_between(r, 1, (1 << rank) - 1);
    if (t->by == MONTHS || t->by == CYCLE) t->along |= 1u << t->time;
    int64_t operand = test_random_between(r, 0, 1) ? 0 : test_random_between(r, 1, 5);
    t->text[0] = '\0';
    ADD_TEXT(t, "select (float64) %s(%s%s", names[t->kind], operands[operand],
             t->kind == COUNT ? " > 9" : "");
    const char *separator = " along ";
    for (int axis = 0; axis < rank; axis++) {
        if (!(t->along >> axis & 1)) continue;
        ADD_TEXT(t, "%s%d", separator, axis);
        separator = ", ";
    }
    if (t->by == BLOCKS) ADD_TEXT(t, " by %d", (int)t->block);
    ADD_TEXT(t, "%s%s)", groupers[t->by], t->is_weighted ? " weighted by w" : "");
    return operand == 0 ? 7 : 1;
}

/* ---- The twin ---- */

typedef struct sums {
    double count;
    double weight;
    double squared_weight;
    double sum;
    double squares;
    double least;
    double greatest;
} sums;

/* Returns false if the cell is in no group. */
static bool find_group(const trial *t, size_t cell, int first_month, int64_t *group) {
    const arraydb_box *domain = &t->schema.domain;
    int64_t point[MOST_RANK] = {0};
    point_of(domain, cell, point);
    int month = (int)t->days[point[t->time] - domain->lo[t->time]] / 30;
    for (int axis = 0; axis < domain->rank; axis++) {
        if (!(t->along >> axis & 1)) {
            *group++ = point[axis];
        } else if (t->by == BLOCKS) {
            *group++ = (point[axis] - domain->lo[axis]) / t->block;
        } else if (axis == t->time && (t->by == MONTHS || t->by == CYCLE)) {
            *group++ = t->by == MONTHS ? month - first_month : month % 12 + 1;
        } else if (t->by == LABELS && axis == __builtin_ctz(t->along)) {
            if (isnan(t->labels[cell])) return false;
            *group++ = (int64_t)t->labels[cell];
        }
    }
    return true;
}

static void add_naively(const trial *t, double divisor, const arraydb_box *results, sums *all) {
    int first_month = INT32_MAX;
    for (int64_t i = 0; i < extent_of(&t->schema.domain, t->time); i++) {
        first_month = BASE_MIN(first_month, (int)t->days[i] / 30);
    }
    for (size_t i = 0; i < t->count; i++) {
        int64_t group[MOST_RANK] = {0};
        double x = t->cells[i] / divisor;
        double w = t->is_weighted ? t->weights[i] : 1;
        if (isnan(x + w) || !find_group(t, i, first_month, group)) continue;
        if (t->kind == COUNT) x = x > 9;
        sums *s = &all[offset_of(results, group)];
        s->least = s->count > 0 ? fmin(s->least, x) : x;
        s->greatest = fmax(s->greatest, x);
        s->count++;
        s->weight += w;
        s->squared_weight += w * w;
        s->sum += w * x;
        s->squares += w * x * x;
    }
}

static double finish_naively(condenser kind, sums s) {
    if (kind == COUNT) return s.sum;
    if (s.count == 0) return NAN;
    double spread = s.squares - s.sum * s.sum / s.weight;
    double freedom = s.weight * s.weight - s.squared_weight;
    const double results[] = {s.sum,
                              s.sum / s.weight,
                              spread / s.weight,
                              freedom > 0 ? spread * s.weight / freedom : spread / s.weight,
                              0,
                              s.least,
                              s.greatest};
    return results[kind];
}

/* ---- Comparing ---- */

/* Reads a box of the result, or with a rank of -1 all of it, which it then describes. */
static double *run(arraydb *db, const trial *t, arraydb_box *box) {
    arraydb_stmt *stmt;
    assert_ok(db, arraydb_prepare(db, t->text, &stmt, NULL));
    if (arraydb_step(stmt) != ARRAYDB_ROW) fail_msg("%s: %s", t->text, arraydb_errmsg(db));
    bool is_array = arraydb_column_type(stmt, 0) == ARRAYDB_ARRAY;
    if (box->rank < 0) *box = is_array ? arraydb_column_schema(stmt, 0)->domain : (arraydb_box){0};
    size_t size = cells_of(box) * sizeof(double);
    double *cells = test_malloc(size);
    if (is_array) assert_ok(db, arraydb_column_read(stmt, 0, box, cells, size, NULL));
    if (!is_array) cells[0] = arraydb_column_double(stmt, 0);
    arraydb_finalize(stmt);
    return cells;
}

static void check_part(test_random *r, arraydb *db, const trial *t, const arraydb_box *domain,
                       const double *whole) {
    arraydb_box part = *domain;
    for (int axis = 0; axis < part.rank; axis++) {
        part.lo[axis] = test_random_between(r, part.lo[axis], part.hi[axis]);
        part.hi[axis] = test_random_between(r, part.lo[axis], part.hi[axis]);
    }
    assert_ok(db, arraydb_set_option(db, ARRAYDB_THREADS, 1));
    assert_ok(db, arraydb_set_option(db, ARRAYDB_MEMORY, 4 << 20));
    double *cells = run(db, t, &part);
    for (size_t i = 0; i < cells_of(&part); i++) {
        int64_t point[MOST_RANK] = {0};
        point_of(&part, i, point);
        double first = whole[offset_of(domain, point)];
        if (cells[i] != first && !(isnan(cells[i]) && isnan(first)))
            fail_msg("%s: a part has %.17g for %.17g", t->text, cells[i], first);
    }
    test_free(cells);
}

static void check_query(test_random *r, arraydb *db, trial *t) {
    double divisor = choose_query(r, t);
    assert_ok(db, arraydb_set_option(db, ARRAYDB_THREADS, 2));
    assert_ok(db, arraydb_set_option(db, ARRAYDB_MEMORY, 64 << 20));
    arraydb_box domain = {.rank = -1};
    double *cells = run(db, t, &domain);
    sums *all = test_calloc(cells_of(&domain), sizeof *all);
    add_naively(t, divisor, &domain, all);
    for (size_t i = 0; i < cells_of(&domain); i++) {
        double wanted = finish_naively(t->kind, all[i]);
        if (isnan(wanted) ? !isnan(cells[i]) : !(fabs(cells[i] - wanted) < 1e-8 * (1 + wanted)))
            fail_msg("%s: cell %zu is %.17g, not %.17g", t->text, i, cells[i], wanted);
    }
    check_part(r, db, t, &domain, cells);
    test_free(all);
    test_free(cells);
}

static void check_trials(int rounds, bool is_large) {
    test_random random = test_random_start();
    for (int round = 0; round < test_rounds(rounds); round++) {
        trial t;
        arraydb *db;
        choose_shape(&random, &t, is_large);
        fill(&random, &t);
        assert_int_equal(arraydb_open(":memory:", ARRAYDB_OPEN_CREATE, &db), ARRAYDB_OK);
        store(db, &t, "a", t.cells);
        store(db, &t, "w", t.weights);
        store(db, &t, "ring", t.labels);
        for (int query = 0; query < 8; query++) {
            check_query(&random, db, &t);
        }
        assert_ok(db, arraydb_close(db));
        test_free(t.cells);
    }
}

static void small_arrays_agree_with_the_twin(void **state) {
    (void)state;
    check_trials(80, false);
}

/* These take many chunks, and many tiles of results. */
static void large_arrays_agree_with_the_twin(void **state) {
    (void)state;
    check_trials(2, true);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(small_arrays_agree_with_the_twin),
        cmocka_unit_test(large_arrays_agree_with_the_twin),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
