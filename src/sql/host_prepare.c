/* host_prepare.c: compiles the SQL of a text, and refuses all but a harmless SELECT. */
#include "host.h"

#include "../records/search_clause.h"

#define HOST_MISSING_TABLE "no such table: "

enum { /* columns of EXPLAIN, and of PRAGMA function_list */
    HOST_AT_OPCODE = 1,
    HOST_AT_P4 = 5,
    HOST_AT_NAME = 0,
    HOST_AT_FLAGS = 5
};

/* ---- One SELECT. SQLite runs some PRAGMAs as it compiles them, so the text must tell. ---- */

static bool host_is_blank(const char *tail) {
    clause_token token = clause_first(tail);
    while (clause_is(&token, ";")) {
        clause_advance(&token);
    }
    return token.kind == CLAUSE_END;
}

/* Whether the last failure was for a table that the connection has now learned of. */
static bool host_learns_table(sql_share *share) {
    const char *cause = sqlite3_errmsg(share->connection);
    if (strncmp(cause, HOST_MISSING_TABLE, strlen(HOST_MISSING_TABLE)) != 0) return false;
    char *text = sqlite3_mprintf("SELECT arraydb_refresh(%Q)", cause + strlen(HOST_MISSING_TABLE));
    sqlite3_stmt *stmt = NULL;
    bool learns = text &&
                  sqlite3_prepare_v2(share->connection, text, -1, &stmt, NULL) == SQLITE_OK &&
                  host_step(share, stmt) == SQLITE_ROW && sqlite3_column_int(stmt, 0);
    sqlite3_finalize(stmt);
    sqlite3_free(text);
    return learns;
}

/* ---- The functions that it calls ---- */

/* Lists them as "|name(", from the program, since an authorizer would displace the user's. */
static int host_list_calls(sqlite3 *connection, const char *sql, sqlite3_str *calls) {
    char *text = sqlite3_mprintf("EXPLAIN %s", sql);
    sqlite3_stmt *program = NULL;
    int code = text ? sqlite3_prepare_v2(connection, text, -1, &program, NULL) : SQLITE_NOMEM;
    sqlite3_free(text);
    while (code == SQLITE_OK && sqlite3_step(program) == SQLITE_ROW) {
        const char *opcode = (const char *)sqlite3_column_text(program, HOST_AT_OPCODE);
        const char *function = (const char *)sqlite3_column_text(program, HOST_AT_P4);
        if (opcode && function && (strstr(opcode, "Func") || strstr(opcode, "Agg")))
            sqlite3_str_appendf(calls, "|%s", function);
    }
    if (code == SQLITE_OK) code = sqlite3_finalize(program);
    return code == SQLITE_OK ? sqlite3_str_errcode(calls) : code;
}

static int host_check_function(worker *w, const char *calls, sqlite3_stmt *function) {
    if (!(sqlite3_column_int(function, HOST_AT_FLAGS) & SQLITE_DIRECTONLY)) return ARRAYDB_OK;
    const char *name = (const char *)sqlite3_column_text(function, HOST_AT_NAME);
    char *call = name ? sqlite3_mprintf("|%s(", name) : NULL;
    if (!call) return worker_fail(w, ARRAYDB_NOMEM, "out of memory");
    bool is_called = strstr(calls, call) != NULL;
    sqlite3_free(call);
    if (!is_called || strcmp(name, "array_value") == 0 || strcmp(name, "array_gather") == 0)
        return ARRAYDB_OK;
    return worker_fail(w, ARRAYDB_ERROR, "SQL inside a text cannot call %s()", name);
}

static int host_check_calls(worker *w, sql_share *share, const char *sql) {
    sqlite3_str *list = sqlite3_str_new(share->connection);
    int code = host_list_calls(share->connection, sql, list);
    char *calls = sqlite3_str_finish(list);
    sqlite3_stmt *functions = NULL;
    if (code == SQLITE_OK && calls)
        code = sqlite3_prepare_v2(share->connection, "PRAGMA function_list", -1, &functions, NULL);
    int rc = host_report(w, share, code);
    while (rc == ARRAYDB_OK && functions && sqlite3_step(functions) == SQLITE_ROW) {
        rc = host_check_function(w, calls, functions);
    }
    code = sqlite3_finalize(functions);
    sqlite3_free(calls);
    return rc == ARRAYDB_OK ? host_report(w, share, code) : rc;
}

int host_prepare(worker *w, sql_share *share, const char *sql, sqlite3_stmt **out) {
    *out = NULL;
    if (!clause_starts_select(sql)) return worker_fail(w, ARRAYDB_ERROR, "expected a SELECT");
    const char *tail = NULL;
    int code = sqlite3_prepare_v2(share->connection, sql, -1, out, &tail);
    for (bool learns = true; code != SQLITE_OK && learns;) {
        learns = host_learns_table(share);
        code = sqlite3_prepare_v2(share->connection, sql, -1, out, &tail);
    }
    if (code != SQLITE_OK) return host_report(w, share, code);
    if (!host_is_blank(tail) || !sqlite3_stmt_readonly(*out))
        return worker_fail(w, ARRAYDB_ERROR, "expected one SELECT");
    return host_check_calls(w, share, sql);
}
