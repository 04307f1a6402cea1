/* search_clause.c: finds the terms of a WHERE clause that the index can serve.
 *
 * Each reader returns whether the text has its form. It gives up on anything of which SQLite might
 * make something else, mistakes included, since SQLite then reads the whole clause. */
#include "search_clause.h"

#include "../format/text.h"
#include "../format/wkt.h"

#define CLAUSE_MAX_DEPTH 32 /* of parentheses that it looks into */
#define CLAUSE_LONGEST_NAME 32

typedef struct clause_reader {
    worker *w;
    arena *a;
    const row_source *rows;
    clause_token token;
    buffer *conditions;
    bool is_out_of_memory;
} clause_reader;

static bool clause_take(clause_reader *r, const char *text) {
    return clause_accept(&r->token, text);
}

static const char *clause_take_text(clause_reader *r) {
    const char *text = clause_unquote(r->w, r->a, &r->token);
    r->is_out_of_memory |= !text;
    clause_advance(&r->token);
    return text;
}

/* ---- Operands ---- */

typedef struct clause_literal {
    arraydb_type type; /* ARRAYDB_INT64, _FLOAT64 or _TEXT */
    number number;
    span text;
} clause_literal;

static bool clause_read_literal(clause_reader *r, clause_literal *out) {
    *out = (clause_literal){.type = ARRAYDB_TEXT};
    if (r->token.kind == CLAUSE_STRING) {
        const char *text = clause_take_text(r);
        if (text) out->text = (span){(const uint8_t *)text, strlen(text)};
        return text != NULL;
    }
    bool is_negative = !clause_take(r, "+") && clause_take(r, "-");
    clause_token t = r->token;
    if (t.kind != CLAUSE_NUMBER) return false;
    clause_advance(&r->token);
    if (strspn(t.text, "0123456789") == t.size) {
        out->type = ARRAYDB_INT64;
        if (!text_to_number((span){(const uint8_t *)t.text, t.size}, out->type, &out->number))
            return false;
        if (is_negative) out->number.i = -out->number.i;
        return true;
    }
    out->type = ARRAYDB_FLOAT64;
    if (!text_to_double(t.text, t.size, &out->number.f)) return false;
    if (is_negative) out->number.f = -out->number.f;
    return true;
}

static bool clause_read_double(clause_reader *r, double *out) {
    clause_literal literal;
    if (!clause_read_literal(r, &literal) || literal.type == ARRAYDB_TEXT) return false;
    *out = number_to_double(literal.type, literal.number);
    return true;
}

/* It leaves the token alone unless that is a column. */
static bool clause_read_column(clause_reader *r, int *out) {
    static const arraydb_column id_names[] = {
        {.name = "rowid"}, {.name = "oid"}, {.name = "_rowid_"}};
    static const arraydb_table ids = {.column_count = BASE_COUNT(id_names), .columns = id_names};
    clause_token start = r->token;
    if ((start.kind != CLAUSE_WORD && start.kind != CLAUSE_QUOTED) || clause_is(&start, "null"))
        return false;
    const char *name = clause_take_text(r);
    if (!name) return false;
    *out = row_column_named(&r->rows->table, name);
    if (*out >= 0) return true;
    *out = ROW_IDS;
    if (row_column_named(&ids, name) >= 0) return true;
    r->token = start;
    return false;
}

/* ---- Comparisons ---- */

static unsigned clause_read_comparison(clause_reader *r) {
    if (clause_take(r, "=") || clause_take(r, "==")) return CLAUSE_EQUAL;
    if (clause_take(r, "<")) return CLAUSE_LESS;
    if (clause_take(r, ">")) return CLAUSE_GREATER;
    if (clause_take(r, "<=")) return CLAUSE_LESS | CLAUSE_EQUAL;
    return clause_take(r, ">=") ? CLAUSE_GREATER | CLAUSE_EQUAL : 0;
}

static arraydb_type clause_column_type(const clause_reader *r, int column) {
    return column == ROW_IDS ? ARRAYDB_INT64 : r->rows->table.columns[column].type;
}

/* Text that looks like a number would be compared as one, and a time has only microseconds. */
static bool clause_read_time(clause_reader *r, clause_literal *literal) {
    if (literal->type != ARRAYDB_TEXT) return false;
    const char *text = (const char *)literal->text.bytes;
    const char *point = strchr(text, '.');
    if (point && strspn(point + 1, "0123456789") > 6) return false;
    if (literal->text.size < 5 || text[4] != '-') return false;
    literal->type = ARRAYDB_INT64;
    return row_time_read(r->w, literal->text, &literal->number.i) == ARRAYDB_OK;
}

static search_condition clause_range_of(const clause_reader *r, int column) {
    return clause_whole_range(column, row_number_type(clause_column_type(r, column)));
}

static bool clause_compare(clause_reader *r, unsigned comparison, clause_literal literal,
                           search_condition *out) {
    arraydb_type type = clause_column_type(r, out->column);
    if (type == ARRAYDB_TEXT) {
        out->test = SEARCH_BYTES;
        out->bytes = literal.text;
        return literal.type == ARRAYDB_TEXT && comparison == CLAUSE_EQUAL;
    }
    if (type == ARRAYDB_TIME && !clause_read_time(r, &literal)) return false;
    type = row_number_type(type);
    return comparison != 0 && type != ARRAYDB_NULL && literal.type != ARRAYDB_TEXT &&
           clause_narrow(out, type, comparison, literal.type, literal.number);
}

static bool clause_read_bound(clause_reader *r, unsigned comparison, search_condition *out) {
    clause_literal literal;
    return clause_read_literal(r, &literal) && clause_compare(r, comparison, literal, out);
}

static bool clause_read_after_column(clause_reader *r, int column, search_condition *out) {
    *out = clause_range_of(r, column);
    if (clause_take(r, "between")) {
        return clause_read_bound(r, CLAUSE_GREATER | CLAUSE_EQUAL, out) && clause_take(r, "and") &&
               clause_read_bound(r, CLAUSE_LESS | CLAUSE_EQUAL, out);
    }
    if (clause_take(r, "is")) {
        out->test = clause_take(r, "not") ? SEARCH_NOT_NULL : SEARCH_NULL;
        return clause_take(r, "null");
    }
    return clause_read_bound(r, clause_read_comparison(r), out);
}

/* As in 4 < mag. */
static bool clause_read_reversed(clause_reader *r, search_condition *out) {
    clause_literal literal;
    int column;
    if (!clause_read_literal(r, &literal)) return false;
    unsigned comparison = clause_read_comparison(r);
    if (!clause_read_column(r, &column)) return false;
    if (comparison & (CLAUSE_LESS | CLAUSE_GREATER)) comparison ^= CLAUSE_LESS | CLAUSE_GREATER;
    *out = clause_range_of(r, column);
    return clause_compare(r, comparison, literal, out);
}

/* ---- Geometry ---- */

/* The end of a constructor's arguments, with or without a system. */
static bool clause_read_system(clause_reader *r, int *srid) {
    clause_literal literal = {.type = ARRAYDB_INT64};
    if (clause_take(r, ",") && !clause_read_literal(r, &literal)) return false;
    if (literal.type != ARRAYDB_INT64 || literal.number.u > INT32_MAX) return false;
    *srid = (int)literal.number.i;
    return clause_take(r, ")");
}

static bool clause_read_coordinates(clause_reader *r, int count, double *out, int *srid) {
    for (int i = 0; i < count; i++) {
        if (!clause_take(r, i == 0 ? "(" : ",") || !clause_read_double(r, &out[i]) ||
            !isfinite(out[i]))
            return false;
    }
    return clause_read_system(r, srid);
}

/* Returns ARRAYDB_ERROR for any other form. */
static int clause_write_geometry(clause_reader *r, buffer *out) {
    double at[4];
    int srid = 0;
    if (clause_take(r, "st_makeenvelope")) {
        if (!clause_read_coordinates(r, 4, at, &srid)) return ARRAYDB_ERROR;
        return geo_write_envelope(r->w, &(geo_box){at[0], at[1], at[2], at[3]}, srid, out);
    }
    if (clause_take(r, "st_point")) {
        uint8_t point[GEO_POINT_SIZE_MAX];
        if (!clause_read_coordinates(r, 2, at, &srid)) return ARRAYDB_ERROR;
        buffer_append(r->w, out, point, geo_write_point(at[0], at[1], NAN, srid, point));
        return buffer_status(out);
    }
    bool is_call = clause_take(r, "st_geomfromtext");
    clause_literal wkt;
    bool is_text = (!is_call || clause_take(r, "(")) && clause_read_literal(r, &wkt) &&
                   wkt.type == ARRAYDB_TEXT && (!is_call || clause_read_system(r, &srid));
    return is_text ? wkt_read(r->w, wkt.text, srid, out) : ARRAYDB_ERROR;
}

static bool clause_read_geometry(clause_reader *r, span *out) {
    buffer wkb = {0};
    geo_facts facts;
    int rc = clause_write_geometry(r, &wkb);
    if (rc == ARRAYDB_OK) rc = geo_inspect(r->w, (span){wkb.bytes, wkb.size}, &facts);
    if (rc == ARRAYDB_OK) rc = geo_check_bounds(r->w, facts.srid, &facts.box);
    if (rc == ARRAYDB_OK) {
        *out = (span){arena_copy(r->w, r->a, wkb.bytes, wkb.size), wkb.size};
        if (!out->bytes) rc = ARRAYDB_NOMEM;
    }
    buffer_free(r->w, &wkb);
    r->is_out_of_memory |= rc == ARRAYDB_NOMEM;
    return rc == ARRAYDB_OK;
}

static bool clause_names_relation(const clause_token *t, relation_kind *out) {
    char name[CLAUSE_LONGEST_NAME + 1] = {0};
    if (t->kind != CLAUSE_WORD || t->size > CLAUSE_LONGEST_NAME) return false;
    memcpy(name, t->text, t->size);
    return clause_is(&(clause_token){CLAUSE_WORD, name, 3}, "st_") && !strchr(name + 3, '_') &&
           relation_parse(name, out);
}

/* ST_DWithin or a relation, with the column on either side. */
static bool clause_read_predicate(clause_reader *r, search_test test, search_condition *out) {
    int column = -1;
    out->test = test;
    clause_advance(&r->token);
    if (!clause_take(r, "(")) return false;
    bool is_first = clause_read_column(r, &column);
    if ((is_first && !clause_take(r, ",")) || !clause_read_geometry(r, &out->bytes)) return false;
    if (!is_first) {
        if (!clause_take(r, ",") || !clause_read_column(r, &column)) return false;
        out->relation = relation_converse(out->relation);
    }
    if (test == SEARCH_DISTANCE &&
        !(clause_take(r, ",") && clause_read_double(r, &out->distance) && out->distance >= 0)) {
        return false;
    }
    return column == r->rows->geometry && clause_take(r, ")");
}

/* ---- Terms ---- */

static bool clause_read_term(clause_reader *r) {
    search_condition c = {0};
    int column;
    bool is_read;
    if (clause_read_column(r, &column)) {
        is_read = clause_read_after_column(r, column, &c);
    } else if (clause_is(&r->token, "st_dwithin")) {
        is_read = clause_read_predicate(r, SEARCH_DISTANCE, &c);
    } else if (clause_names_relation(&r->token, &c.relation)) {
        is_read = clause_read_predicate(r, SEARCH_RELATION, &c);
    } else {
        is_read = clause_read_reversed(r, &c);
    }
    if (is_read) buffer_append(r->w, r->conditions, &c, sizeof c);
    return is_read;
}

void clause_skip_term(clause_token *t) {
    size_t depth = 0;
    size_t cases = 0;
    size_t betweens = 0;
    for (; t->kind != CLAUSE_END; clause_advance(t)) {
        if (clause_is(t, ")") && depth-- == 0) return;
        depth += clause_is(t, "(");
        if (depth > 0) continue;
        cases += clause_is(t, "case");
        cases -= cases > 0 && clause_is(t, "end");
        if (cases > 0) continue;
        betweens += clause_is(t, "between");
        if (clause_is(t, "or") || (clause_is(t, "and") && betweens-- == 0)) return;
    }
}

/* Reads terms up to a closing parenthesis or the end, and returns whether it took them all. */
static bool clause_read_terms(clause_reader *r, int depth) {
    size_t size_before = r->conditions->size;
    bool is_complete = true;
    bool has_or = false;
    do {
        clause_token end = r->token;
        clause_skip_term(&end);
        size_t size = r->conditions->size;
        bool is_read = depth < CLAUSE_MAX_DEPTH && clause_take(r, "(")
                           ? clause_read_terms(r, depth + 1) && clause_take(r, ")")
                           : clause_read_term(r);
        if (!is_read || r->token.text != end.text) {
            r->conditions->size = size;
            is_complete = false;
        }
        r->token = end;
        has_or |= clause_is(&end, "or");
    } while (clause_take(r, "and") || clause_take(r, "or"));
    if (has_or) r->conditions->size = size_before;
    return is_complete && !has_or;
}

int clause_parse(worker *w, arena *a, const row_source *rows, const char *text, buffer *conditions,
                 bool *is_complete) {
    clause_reader r = {w, a, rows, clause_first(text), conditions, false};
    *is_complete = clause_read_terms(&r, 0);
    if (r.is_out_of_memory || conditions->failed) {
        return worker_fail(w, ARRAYDB_NOMEM, "out of memory for a condition");
    }
    if (r.token.kind != CLAUSE_END) {
        return worker_fail(w, ARRAYDB_ERROR,
                           "the condition closes a parenthesis that it did not open: %s", text);
    }
    w->message[0] = '\0'; /* of what it gave up on */
    return ARRAYDB_OK;
}
