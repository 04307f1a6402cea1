/* A record table and an ordinary one get the same random statements, and must answer alike. */
#include "sql_file.h"

#define PICK(g, list) ((list)[test_random_between(&(g)->random, 0, (int64_t)BASE_COUNT(list) - 1)])
#define COLUMNS "i, small, r, f, s, b, time, geom"

typedef struct game {
    test_sql *t;
    test_random random;
    bool has_points; /* and no other shapes */
    sqlite3_str *text;
} game;

static const char *const predicates[] = {"Intersects", "Disjoint", "Within",  "Contains",
                                         "CoveredBy",  "Covers",   "Touches", "Crosses",
                                         "Overlaps",   "Equals"};

static int between(game *g, int lo, int hi) {
    return (int)test_random_between(&g->random, lo, hi);
}

#define say(g, ...) sqlite3_str_appendf((g)->text, __VA_ARGS__)

/* ---- Values. Coordinates are small whole numbers, so that edges and vertices are often hit. ----
 */

static void say_geometry(game *g, bool is_point) {
    int x = between(g, -8, 8);
    int y = between(g, -8, 8);
    int east = x + between(g, 1, 7);
    int north = y + between(g, 1, 7);
    switch (is_point ? between(g, 0, 11) : between(g, 0, 23)) {
    case 0:
        say(g, between(g, 0, 1) ? "null" : "ST_GeomFromText('POINT EMPTY')");
        break;
    case 12:
    case 13:
    case 14:
    case 15:
        say(g, "ST_MakeEnvelope(%d, %d, %d, %d)", x, y, east, north);
        break;
    case 16:
    case 17:
    case 18:
        say(g, "ST_GeomFromText('LINESTRING(%d %d, %d %d)')", x, north, east, y);
        break;
    case 19:
    case 20:
    case 21:
    case 22:
    case 23:
        say(g, "ST_GeomFromText('POLYGON((%d %d, %d %d, %d %d, %d %d))')", x, y, east, y, x, north,
            x, y);
        break;
    default:
        say(g, "ST_Point(%d, %d)", x, y);
    }
}

static void say_row(game *g) {
    static const char *const integers[] = {
        "null", "0", "1", "-3", "9007199254740993", "9223372036854775807", "-9223372036854775808"};
    static const char *const reals[] = {"null",  "0.0",    "-2.5", "1.0", "9007199254740992.0",
                                        "1e999", "-1e999", "0.1"};
    static const char *const floats[] = {"null", "0.5", "-3.0", "16777216.0", "1e999"};
    static const char *const texts[] = {"null", "''", "'a'", "'A'", "'1'", "'1.0'", "'é'"};
    static const char *const blobs[] = {"null", "x''", "x'61'", "x'0001'"};
    static const char *const times[] = {"null", "'1906-04-18T13:12:00Z'", "'2020-01-01T00:00:00Z'",
                                        "'2020-01-01T00:00:00.000001Z'", "'2024-02-29T23:30:00Z'"};
    say(g, "%s, %d, ", PICK(g, integers), between(g, 0, 3) * 85);
    say(g, "%s, ", PICK(g, reals));
    say(g, "%s, ", PICK(g, floats));
    say(g, "%s, ", PICK(g, texts));
    say(g, "%s, ", PICK(g, blobs));
    say(g, "%s, ", PICK(g, times));
    say_geometry(g, g->has_points);
}

static void say_operand(game *g) {
    static const char *const operands[] = {"null",
                                           "0",
                                           "1",
                                           "1.0",
                                           "-3",
                                           "0.1",
                                           "0.5",
                                           "-2.5",
                                           "85",
                                           "255",
                                           "256",
                                           "2020",
                                           "16777217",
                                           "1e39",
                                           "1e999",
                                           "-1e999",
                                           "9007199254740992.0",
                                           "9007199254740993",
                                           "9223372036854775807",
                                           "9223372036854775808",
                                           "-9223372036854775808",
                                           "''",
                                           "'a'",
                                           "'1'",
                                           "'1.0'",
                                           "'é'",
                                           "x''",
                                           "x'61'",
                                           "'2020'",
                                           "'2020-01-01 02:00+02:00'",
                                           "'2020-01-01T00:00:00.0000005Z'",
                                           "'2024-03-01T01:30:00+02:00'",
                                           "'1906-04-18 13:12'",
                                           "'-999999999-01-01'"};
    static const char *const forms[] = {"%s", "%s", "%s", "(select %s)", "cast(%s as numeric)"};
    const char *form = PICK(g, forms);
    say(g, form, PICK(g, operands));
}

/* ---- Conditions ---- */

static void say_term(game *g) {
    static const char *const columns[] = {"rowid", "i", "small", "r", "f", "s", "b", "time"};
    static const char *const ops[] = {"=", "<", "<=", ">", ">=", "<>", "is", "collate nocase ="};
    int kind = between(g, 0, 11);
    if (kind < 4) {
        say(g, "ST_%s(geom, ", PICK(g, predicates));
        say_geometry(g, false);
        say(g, ")");
        return;
    }
    say(g, "%s ", kind == 4 && between(g, 0, 3) == 0 ? "geom" : PICK(g, columns));
    if (kind == 4) {
        say(g, between(g, 0, 1) ? "is null" : "is not null");
    } else if (kind < 7) {
        bool is_long = between(g, 0, 4) == 0;
        say(g, "in (");
        for (int n = is_long ? 30 : between(g, 0, 3); n > 0; n--) {
            if (is_long) say(g, "%d, ", between(g, 2, 300));
            say_operand(g);
            say(g, ", ");
        }
        say_operand(g);
        say(g, ")");
    } else {
        say(g, "%s ", PICK(g, ops));
        say_operand(g);
    }
}

static char *finish(game *g) {
    char *text = sqlite3_str_finish(g->text);
    g->text = sqlite3_str_new(NULL);
    return text;
}

static char *new_condition(game *g) {
    say(g, "(");
    say_term(g);
    for (int n = between(g, -1, 2); n > 0; n--) {
        say(g, between(g, 0, 5) ? " and " : " or ");
        say_term(g);
    }
    say(g, ")");
    return finish(g);
}

/* ---- Both tables ---- */

/* Frees both. */
static void assert_alike(game *g, char *indexed, char *plain) {
    char *expected = sqlite3_mprintf("%s", test_sql_run(g->t, "%s", plain));
    if (strstr(expected, "error: ")) fail_msg("%s: %s", plain, expected);
    const char *given = test_sql_run(g->t, "%s", indexed);
    if (strcmp(given, expected) != 0)
        fail_msg("%s\ngives %.300s\nnot %.300s", indexed, given, expected);
    sqlite3_free(expected);
    sqlite3_free(indexed);
    sqlite3_free(plain);
}

#define on_both(g, format, ...)                                      \
    assert_alike(g, sqlite3_mprintf(format, "records", __VA_ARGS__), \
                 sqlite3_mprintf(format, "plain", __VA_ARGS__))

static void insert(game *g, int count) {
    for (int n = 0; n < count; n++) {
        say(g, n > 0 ? "), (" : "(");
        say_row(g);
    }
    char *rows = finish(g);
    on_both(g, "insert into %s(" COLUMNS ") values %s); select last_insert_rowid()", rows);
    sqlite3_free(rows);
}

static void change(game *g) {
    static const char *const savepoints[] = {"savepoint s", "savepoint s; savepoint s",
                                             "savepoint s; release s"};
    int kind = between(g, 0, 9);
    int id = between(g, -2, 200);
    char *condition = new_condition(g);
    say_row(g);
    char *row = finish(g);
    if (kind < 3) {
        insert(g, kind == 0 ? between(g, 1, 80) : 1);
    } else if (kind == 3 && id % 2) {
        on_both(g, "replace into %s(rowid, " COLUMNS ") values (%d, %s)", id, row);
    } else if (kind == 3) {
        on_both(g, "insert or ignore into %s(rowid, " COLUMNS ") values (%d, %s)", id, row);
    } else if (kind == 4) {
        on_both(g,
                "update %s set (" COLUMNS ") = (%s) where %s and rowid %% 3 = 0; select changes()",
                row, condition);
    } else if (kind == 5) {
        on_both(g, "update %s set small = 255 - small where %s; select changes()", condition);
    } else if (kind == 6) {
        on_both(g, "delete from %s where %s and rowid %% 4 = 1; select changes()", condition);
    } else if (kind == 7) {
        assert_sql_fails(g->t, "uint8", "insert into records(small) values (1), (2), (256)");
    } else if (kind == 8) {
        assert_rows(g->t, "", PICK(g, savepoints));
    } else if (!sqlite3_get_autocommit(g->t->connection)) {
        assert_rows(g->t, "", between(g, 0, 2) ? "rollback to s" : "commit");
    }
    sqlite3_free(condition);
    sqlite3_free(row);
}

static void ask(game *g) {
    char *condition = new_condition(g);
    say_geometry(g, between(g, 0, 1));
    char *place = finish(g);
    on_both(g, "select rowid from %s where %s order by 1", condition);
    int radius = between(g, 0, 12);
    const char *predicate = PICK(g, predicates);
    int kind = between(g, 0, 7);
    if (kind == 0) {
        on_both(g,
                "select rowid, i, small, r, f, quote(s), quote(b), time, ST_AsText(geom) from %s"
                " where %s order by 1",
                condition);
    } else if (kind == 1) {
        assert_alike(
            g,
            sqlite3_mprintf("select rowid, _distance from records where _near = %s and _radius = %d"
                            " and %s order by _distance limit 9",
                            place, radius, condition),
            sqlite3_mprintf("select rowid, ST_Distance(geom, %s) d from plain where d <= %d and %s"
                            " order by d, rowid limit 9",
                            place, radius, condition));
    } else if (kind == 2) {
        on_both(g,
                "select count(*), total(a.rowid * z.rowid), total(a.small), max(a.s), min(a.time),"
                " total(length(a.geom) > 0) from plain z cross join %s a on"
                " ST_%s(a.geom, z.geom) where z.rowid %% 13 = %d",
                predicate, radius);
    } else if (kind == 4) {
        on_both(g,
                "select (select total(rowid) from %s where ST_%s(geom, z.geom) and %s) from plain z"
                " where z.id %% 13 = %d",
                predicate, condition, radius);
    } else if (kind == 3) {
        assert_alike(
            g,
            sqlite3_mprintf("select count(*), total(left_id * right_id) from spatial_join("
                            "'records where %q', 'records where rowid < 9', 'intersects')",
                            condition),
            sqlite3_mprintf(
                "select count(*), total(a.id * z.rowid) from (select id, geom from plain"
                " where %s) a join plain z on ST_Intersects(a.geom, z.geom) where z.rowid < 9",
                condition));
    }
    sqlite3_free(condition);
    sqlite3_free(place);
}

static void play(test_sql *t, bool has_points) {
    game g = {t, test_random_start(), has_points, sqlite3_str_new(NULL)};
    assert_rows(t, "",
                "create virtual table records using arraydb_records(i integer, small uint8, r real,"
                " f float32, s text, b blob, time time, geom %s);"
                "create table plain(id integer primary key autoincrement, i integer, small integer,"
                " r real, f real, s text, b blob, time text collate instant_proleptic, geom blob)",
                has_points ? "point" : "geometry");
    insert(&g, 200);
    for (int round = 0; round < test_rounds(250); round++) {
        for (int n = between(&g, 0, 2); n > 0; n--) {
            change(&g);
        }
        ask(&g);
        ask(&g);
        if (round % 50 == 49) on_both(&g, "delete from %s where rowid > %d", 250);
    }
    sqlite3_free(sqlite3_str_finish(g.text));
}

static void test_points(void **state) {
    play(*state, true);
}

static void test_any_shapes(void **state) {
    play(*state, false);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST_IN_SQL_FILE(test_points),
        TEST_IN_SQL_FILE(test_any_shapes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
