/* syntax.c: looking into a syntax tree, and errors that point into the text. */
#include "syntax.h"

#include <stdio.h>

/* Not tolower(), which follows the host's locale. */
static int syntax_lower(char letter) {
    return letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter;
}

bool syntax_same_word(const char *a, const char *b) {
    for (; syntax_lower(*a) == syntax_lower(*b); a++, b++) {
        if (!*a) return true;
    }
    return false;
}

const syntax *syntax_clause(const syntax *s, const char *keyword) {
    for (int i = 0; i < s->count; i++) {
        const syntax *item = s->items[i];
        if (item->kind == SYNTAX_CLAUSE && strcmp(item->text, keyword) == 0) return item;
    }
    return NULL;
}

int syntax_argument_count(const syntax *s) {
    int count = 0;
    while (count < s->count && s->items[count]->kind != SYNTAX_CLAUSE) {
        count++;
    }
    return count;
}

arraydb_type syntax_type_named(const char *name) {
    static const char *const rasql_names[TYPE_LIMIT] = {
        [ARRAYDB_BOOL] = "boolean", [ARRAYDB_INT8] = "octet",    [ARRAYDB_UINT8] = "char",
        [ARRAYDB_INT16] = "short",  [ARRAYDB_UINT16] = "ushort", [ARRAYDB_INT32] = "long",
        [ARRAYDB_UINT32] = "ulong", [ARRAYDB_FLOAT32] = "float", [ARRAYDB_FLOAT64] = "double",
    };
    for (arraydb_type type = ARRAYDB_BOOL; type < TYPE_LIMIT; type++) {
        if (syntax_same_word(name, type_name(type))) return type;
        if (rasql_names[type] && syntax_same_word(name, rasql_names[type])) return type;
    }
    return (arraydb_type)0;
}

void syntax_describe(worker *w, position at, const char *format, va_list arguments) {
    char cause[WORKER_MESSAGE_SIZE];
    vsnprintf(cause, sizeof cause, format, arguments);
    worker_describe(w, "%s", cause);
    syntax_locate(w, at);
}

void syntax_locate(worker *w, position at) {
    if (w->error_offset >= 0 || at.line == 0) return;
    if (at.function) worker_add_context(w, "in function %s", at.function);
    worker_add_context(w, "line %d, column %d", at.line, at.column);
    w->error_offset = at.offset;
}
