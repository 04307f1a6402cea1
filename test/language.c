/* language.c: running statements and comparing their answers as text. */
#include "language.h"

#define ERROR_PREFIX "error: "

static char answer[1 << 16];

static int add_text(void *context, const char *text, size_t size) {
    (void)context;
    size_t used = strlen(answer);
    snprintf(answer + used, sizeof answer - used, "%.*s", (int)size, text);
    return 0;
}

static int add_row(arraydb_stmt *stmt) {
    if (answer[0]) add_text(NULL, "\n", 1);
    int rc = ARRAYDB_OK;
    for (int column = 0; column < arraydb_column_count(stmt) && rc == ARRAYDB_OK; column++) {
        if (column > 0) add_text(NULL, "|", 1);
        if (arraydb_column_type(stmt, column) == ARRAYDB_NULL) add_text(NULL, "null", 4);
        rc = arraydb_column_print(stmt, column, add_text, NULL);
    }
    return rc;
}

const char *language_answer(arraydb *db, const char *text) {
    answer[0] = '\0';
    arraydb_stmt *stmt;
    int rc;
    while ((rc = arraydb_prepare(db, text, &stmt, &text)) == ARRAYDB_OK && stmt) {
        answer[0] = '\0';
        while (rc == ARRAYDB_OK && (rc = arraydb_step(stmt)) == ARRAYDB_ROW) {
            rc = add_row(stmt);
        }
        arraydb_finalize(stmt);
        if (rc != ARRAYDB_DONE) break;
    }
    if (rc != ARRAYDB_OK) snprintf(answer, sizeof answer, ERROR_PREFIX "%s", arraydb_errmsg(db));
    return answer;
}

static bool is_error(const char *text) {
    return strncmp(text, ERROR_PREFIX, strlen(ERROR_PREFIX)) == 0;
}

static int count_wrong(arraydb *db, const language_case *cases, size_t count, const char *mode) {
    int wrong = 0;
    for (size_t i = 0; i < count; i++) {
        const char *got = language_answer(db, cases[i].text);
        const char *wanted = cases[i].answer;
        if (is_error(wanted) ? is_error(got) && strstr(got, wanted + strlen(ERROR_PREFIX))
                             : strcmp(got, wanted) == 0) {
            continue;
        }
        print_error("%s (%s)\n    gives %s\n    not   %s\n", cases[i].text, mode, got, wanted);
        wrong++;
    }
    return wrong;
}

void language_check(void (*prepare)(arraydb *db), const language_case *cases, size_t count) {
    for (int plain = 0; plain < 2; plain++) {
        arraydb *db;
        assert_int_equal(arraydb_open(":memory:", ARRAYDB_OPEN_CREATE, &db), ARRAYDB_OK);
        assert_ok(db, arraydb_set_option(db, ARRAYDB_THREADS, plain ? 1 : 2));
        assert_ok(db, arraydb_set_option(db, ARRAYDB_SUMMARIES, !plain));
        assert_ok(db, arraydb_set_option(db, ARRAYDB_REWRITES, !plain));
        if (prepare) prepare(db);
        int wrong = count_wrong(db, cases, count, plain ? "plain" : "optimised");
        assert_ok(db, arraydb_close(db));
        assert_int_equal(wrong, 0);
    }
}
