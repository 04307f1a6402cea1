/* split_chance.c: random() in SQL. A draw for one row is made by one task. Any other would be made
 * by each task for itself, and they would disagree. */
#include "split_select.h"

#include "../sql/routine.h"

/* A view or a stored function of the job file. */
typedef struct split_definition {
    const char *name;
    const char *text;
    bool draws;
} split_definition;

/* A string may be the condition of a function's rows. */
static bool split_names_draw(split *s, const buffer *known, const char *text) {
    const split_definition *definitions = (const split_definition *)known->bytes;
    for (clause_token t = clause_first(text); t.kind != CLAUSE_END; clause_advance(&t)) {
        if (t.kind == CLAUSE_SYMBOL || t.kind == CLAUSE_NUMBER) continue;
        const char *name = split_unquote(s, &t);
        if (t.kind == CLAUSE_STRING && split_names_draw(s, known, name)) return true;
        clause_token word = {CLAUSE_WORD, name, strlen(name)};
        clause_token next = clause_first(t.text + t.size);
        if (clause_is(&next, "(") && split_is_one_of(&word, "random randomblob ")) return true;
        for (size_t i = 0; i < known->size / sizeof *definitions; i++) {
            if (definitions[i].draws && sqlite3_stricmp(definitions[i].name, name) == 0)
                return true;
        }
    }
    return false;
}

static void split_list_definitions(split *s, buffer *known) {
    const size_t prefix = strlen(ROUTINE_PREFIX);
    sqlite3_stmt *views =
        split_prepare(s->job, "SELECT name, sql FROM sqlite_schema WHERE type = 'view'");
    while (split_step(s->job, views)) {
        const char *name = split_format(s, "%s", sqlite3_column_text(views, 0));
        if (strncmp(name, ROUTINE_PREFIX, prefix) == 0) name += prefix;
        split_definition view = {name, split_format(s, "%s", sqlite3_column_text(views, 1)), false};
        split_append(s, known, &view, sizeof view);
    }
    sqlite3_finalize(views);
    split_definition *definitions = (split_definition *)known->bytes;
    for (bool has_grown = true; has_grown;) {
        has_grown = false;
        for (size_t i = 0; i < known->size / sizeof *definitions; i++) {
            if (definitions[i].draws) continue;
            definitions[i].draws = split_names_draw(s, known, definitions[i].text);
            has_grown |= definitions[i].draws;
        }
    }
}

bool split_draws(split *s, const char *text) {
    buffer known = {0};
    split_list_definitions(s, &known);
    bool draws = split_names_draw(s, &known, text);
    buffer_free(s->caller, &known);
    return draws;
}

void split_check_chance(split *s, const split_select *select) {
    const char *shared = split_format(s, "%s %s %s", select->with, select->from, select->limit);
    for (clause_token t = clause_first(s->query); t.kind != CLAUSE_END;) {
        bool names_view = clause_accept(&t, "in") && !clause_is(&t, "(");
        if (names_view || split_opens_select(&t)) {
            const char *start = t.text;
            shared = split_format(s, "%s %s", shared, split_cut(s, start, split_pass(&t)));
        } else {
            clause_advance(&t);
        }
    }
    if (split_draws(s, shared)) {
        split_refuse(s, "each task would draw other values of random() for its FROM, LIMIT or "
                        "subquery; store that part in a table first");
    }
}
