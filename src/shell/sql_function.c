/* sql_function.c: statements that SQLite lacks, as changes to the table arraydb_functions. */
#include "shell.h"

enum { /* the table's columns */
    SHELL_FUNCTION_NAME,
    SHELL_FUNCTION_ARGS,
    SHELL_FUNCTION_BODY,
    SHELL_FUNCTION_PARTS
};

typedef struct shell_function {
    const char *text; /* of the statement */
    const char *rest;
    bool drops;
    bool is_lenient; /* by OR REPLACE or IF EXISTS */
    shell_string parts[SHELL_FUNCTION_PARTS];
} shell_function;

static bool shell_function_read_verb(shell_function *f) {
    f->drops = shell_accept(&f->rest, "drop");
    if (!f->drops && !shell_accept(&f->rest, "create")) return false;
    f->is_lenient = !f->drops && shell_accept(&f->rest, "or");
    if (f->is_lenient && !shell_accept(&f->rest, "replace")) return false;
    if (!shell_accept(&f->rest, "sql") || !shell_accept(&f->rest, "function")) return false;
    const char *after = f->rest;
    if (f->drops && shell_accept(&after, "if") && shell_accept(&after, "exists")) {
        f->is_lenient = true;
        f->rest = after;
    }
    return true;
}

bool shell_is_sql_function(const char *text) {
    return shell_function_read_verb(&(shell_function){.rest = text});
}

static bool shell_function_expected(shell *sh, shell_function *f, const char *what) {
    shell_fail(sh, "expected %s", what);
    shell_show_caret(f->text, shell_next_token(&f->rest).start);
    return false;
}

/* Takes the text up to the statement's end, or to a parenthesis that closes none of its own. */
static void shell_function_read_part(shell_function *f, shell_string *part) {
    const char *after = f->rest;
    shell_token token = shell_next_token(&after);
    const char *start = token.start;
    f->rest = start;
    for (size_t depth = 0; token.size > 0 && (depth > 0 || *token.start != ')');) {
        if (*token.start == '(') depth++;
        if (*token.start == ')') depth--;
        f->rest = after;
        token = shell_next_token(&after);
    }
    shell_append(part, start, (size_t)(f->rest - start));
}

static bool shell_function_read(shell *sh, shell_function *f) {
    const char *after = f->rest;
    if (!shell_token_name(shell_next_token(&after), &f->parts[SHELL_FUNCTION_NAME])) {
        return shell_function_expected(sh, f, "the name of a function");
    }
    f->rest = after;
    if (!f->drops) {
        if (!shell_accept(&f->rest, "(")) return shell_function_expected(sh, f, "'('");
        shell_function_read_part(f, &f->parts[SHELL_FUNCTION_ARGS]);
        if (!shell_accept(&f->rest, ")")) return shell_function_expected(sh, f, "')'");
        if (!shell_accept(&f->rest, "as")) return shell_function_expected(sh, f, "AS");
        shell_function_read_part(f, &f->parts[SHELL_FUNCTION_BODY]);
        if (f->parts[SHELL_FUNCTION_BODY].size == 0) {
            return shell_function_expected(sh, f, "an expression or a SELECT");
        }
    }
    return shell_accept(&f->rest, "") || shell_function_expected(sh, f, "the end of the statement");
}

static bool shell_function_apply(shell *sh, const shell_function *f) {
    const char *statement = f->is_lenient ? "REPLACE INTO arraydb_functions VALUES (?, ?, ?)"
                                          : "INSERT INTO arraydb_functions VALUES (?, ?, ?)";
    if (f->drops) statement = "DELETE FROM arraydb_functions WHERE name = ?";
    int changes = 0;
    return shell_open(sh, f->drops ? SHELL_ANY : SHELL_WRITABLE) &&
           (f->drops || shell_declare_records(sh, f->parts[SHELL_FUNCTION_BODY].bytes)) &&
           shell_sql_change(sh, statement, f->parts, &changes) &&
           (changes > 0 || f->is_lenient ||
            shell_fail(sh, "no such SQL function: %s", f->parts[SHELL_FUNCTION_NAME].bytes));
}

bool shell_run_sql_function(shell *sh, const char *text, const char **tail) {
    shell_function f = {.text = text, .rest = text};
    bool ok =
        shell_function_read_verb(&f) && shell_function_read(sh, &f) && shell_function_apply(sh, &f);
    *tail = f.rest + (*f.rest == ';');
    for (int i = 0; i < SHELL_FUNCTION_PARTS; i++) {
        free(f.parts[i].bytes);
    }
    return ok;
}
