/* shape_trial.c: fills the table through SQL, and reads back what a plain scan finds. */
#include "shape_trial.h"

#include <math.h>

#define SHAPE_TRIAL_LOADS 3
#define SHAPE_TRIAL_DEGREE (3.14159265358979323846 / 180)

void shape_trial_position(test_random *random, shape_trial_kind kind, double xy[2]) {
    double u = test_random_unit(random);
    double v = test_random_unit(random);
    const double choices[SHAPE_TRIAL_KINDS][2] = {
        {floor(4000 * u) - 2000, floor(4000 * v * u) - 1000},
        {floor(12 * u) - 6, floor(12 * v)},
        {3 * floor(900 * u), 7 - 2 * floor(900 * u)},
        {5, floor(3000 * u)},
        {-3, 4},
        {360 * u - 180, 180 * v - 90},
        {u < 0.5 ? 180 - 8 * u : 8 * u - 184, 40 + 8 * v},
        {360 * u - 180, 90 - 3 * v}};
    memcpy(xy, choices[kind], sizeof choices[kind]);
}

static void shape_trial_load(test_sql *t, test_random *random, shape_trial_kind kind, int count) {
    sqlite3_stmt *insert;
    assert_int_equal(sqlite3_prepare_v2(t->connection,
                                        "insert into p values (ST_Point(?, ?),"
                                        " datetime(?, 'unixepoch'), ?, ?, nullif('a', ?))",
                                        -1, &insert, NULL),
                     SQLITE_OK);
    assert_rows(t, "", "begin");
    int gaps = test_random_between(random, 0, 1) ? 10 : INT32_MAX;
    for (int i = 0; i < count; i++) {
        double xy[2];
        shape_trial_position(random, kind, xy);
        sqlite3_bind_double(insert, 1, xy[0]);
        sqlite3_bind_double(insert, 2, xy[1]);
        sqlite3_bind_int64(insert, 3, test_random_between(random, 0, 1000));
        sqlite3_bind_double(insert, 4, test_random_unit(random));
        sqlite3_bind_int64(insert, 5, (int64_t)xy[0]);
        sqlite3_bind_text(insert, 6, i % gaps == 1 ? "a" : "b", -1, SQLITE_STATIC);
        int64_t absent = test_random_between(random, 1, 5 * (int64_t)gaps);
        if (absent <= 5) sqlite3_bind_null(insert, (int)absent);
        if (sqlite3_step(insert) != SQLITE_DONE) fail_msg("%s", sqlite3_errmsg(t->connection));
        sqlite3_reset(insert);
    }
    sqlite3_finalize(insert);
    assert_rows(t, "", "commit");
}

shape_trial shape_trial_start(test_sql *t, test_random *random, shape_trial_kind kind, int count) {
    static const char *const sources[] = {"p", "p", "p where v > 0.3", "p where rowid % 3 > 0"};
    shape_trial trial = {.is_on_sphere = kind >= SHAPE_TRIAL_GLOBE,
                         .source = sources[test_random_between(random, 0, 3)]};
    assert_rows(t, "",
                "drop table if exists p; create virtual table p using arraydb_records("
                "geom point, time time, v real, n int32, s text, srid=%d)",
                trial.is_on_sphere ? 4326 : 0);
    for (int load = 1; load <= SHAPE_TRIAL_LOADS; load++) {
        int part = load < SHAPE_TRIAL_LOADS ? count - count / 5 : count;
        shape_trial_load(t, random, kind, part);
        count -= part;
    }
    if (test_random_between(random, 0, 1))
        assert_rows(t, "", "delete from p where v > 0.9 or rowid %% 7 = 0");
    trial.rows = (shape_trial_row *)shape_trial_ask(
        t, &trial.count,
        "select id, ST_X(geom), ST_Y(geom), unixepoch(time) from (select rowid as id, * from %s)"
        " where geom is not null order by 1",
        trial.source);
    return trial;
}

static int shape_trial_compare(const void *id, const void *row) {
    double difference = *(const double *)id - ((const shape_trial_row *)row)->id;
    return (difference > 0) - (difference < 0);
}

const shape_trial_row *shape_trial_find(const shape_trial *trial, double id) {
    const shape_trial_row *row =
        bsearch(&id, trial->rows, trial->count, sizeof *row, shape_trial_compare);
    assert_non_null(row);
    return row;
}

/* On the sphere, by Vincenty's formula for the angle. */
double shape_trial_distance(const shape_trial *trial, double x0, double y0, double x1, double y1) {
    if (!trial->is_on_sphere) return sqrt((x1 - x0) * (x1 - x0) + (y1 - y0) * (y1 - y0));
    double turn = (x1 - x0) * SHAPE_TRIAL_DEGREE;
    double a = y0 * SHAPE_TRIAL_DEGREE;
    double b = y1 * SHAPE_TRIAL_DEGREE;
    return 6371008.8 *
           atan2(hypot(cos(b) * sin(turn), cos(a) * sin(b) - sin(a) * cos(b) * cos(turn)),
                 sin(a) * sin(b) + cos(a) * cos(b) * cos(turn));
}

static double *shape_trial_read(test_sql *t, const char *sql, int threads, size_t *rows,
                                size_t *count) {
    assert_ok(t->db, arraydb_set_option(t->db, ARRAYDB_THREADS, threads));
    sqlite3_stmt *query;
    if (sqlite3_prepare_v2(t->connection, sql, -1, &query, NULL) != SQLITE_OK)
        fail_msg("%s: %s", sql, sqlite3_errmsg(t->connection));
    size_t room = 64;
    double *values = malloc(room * sizeof *values);
    for (*rows = *count = 0; sqlite3_step(query) == SQLITE_ROW; ++*rows) {
        if (*count + 16 > room) {
            room *= 2;
            double *more = realloc(values, room * sizeof *values);
            if (!more) abort();
            values = more;
        }
        for (int i = 0; i < sqlite3_column_count(query); i++) {
            bool is_null = sqlite3_column_type(query, i) == SQLITE_NULL;
            values[(*count)++] = is_null ? (double)NAN : sqlite3_column_double(query, i);
        }
    }
    if (sqlite3_finalize(query) != SQLITE_OK)
        fail_msg("%s: %s", sql, sqlite3_errmsg(t->connection));
    return values;
}

double *shape_trial_ask(test_sql *t, size_t *row_count, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *sql = sqlite3_vmprintf(format, arguments);
    va_end(arguments);
    size_t counts[2];
    double *alone = shape_trial_read(t, sql, 1, row_count, &counts[0]);
    double *shared = shape_trial_read(t, sql, 3, row_count, &counts[1]);
    assert_int_equal(counts[0], counts[1]);
    assert_memory_equal(alone, shared, counts[0] * sizeof *alone);
    free(alone);
    sqlite3_free(sql);
    return shared;
}
