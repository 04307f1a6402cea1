/* pinpoint.c: finds the cell that bind_subset() would, without building anything. */
#include "pinpoint.h"

#include "coordinate.h"
#include "statement.h"

#include <math.h>

#define PINPOINT_MEMO_SIZE 1024
#define PINPOINT_KEY_WORDS 4

/* A coordinate that was found before. Stations and dates recur, and take long to find. */
typedef struct pinpoint_memo {
    int64_t key[PINPOINT_KEY_WORDS]; /* the bytes of a number or a date */
    arraydb_type type;
    int64_t index;
} pinpoint_memo;

typedef struct pinpoint_axis {
    int parameter; /* from 1, or 0 for the constant */
    query_value constant;
    coordinate_line line;
    pinpoint_memo *memos; /* NULL if the place is an index */
} pinpoint_axis;

struct pinpoint {
    graph graph;
    const source *field;
    pinpoint_axis axes[ARRAYDB_MAX_RANK];
};

/* ---- Binding ---- */

static bool pinpoint_bind_place(const syntax *s, pinpoint_axis *axis) {
    if (s->kind == SYNTAX_PARAMETER) {
        axis->parameter = (int)s->number.u;
    } else if (s->kind == SYNTAX_NUMBER) {
        axis->constant = (query_value){.type = s->type, .number = s->number};
    } else if (s->kind == SYNTAX_TEXT) {
        span text = {(const uint8_t *)s->text, strlen(s->text)};
        axis->constant = (query_value){.type = ARRAYDB_TEXT, .bytes = text};
    }
    return axis->parameter || axis->constant.type;
}

static bool pinpoint_bind_named(pinpoint *p, binder *b, const frame *f, const syntax *entry,
                                unsigned *named) {
    int n = bind_named_axis(b, entry, f, named);
    if (n < 0) return false;
    pinpoint_axis *axis = &p->axes[n];
    const syntax *by_index = syntax_clause(entry, "index");
    if (!pinpoint_bind_place(by_index ? by_index->items[0] : entry->items[0], axis)) return false;
    if (by_index || f->axes[n].coordinates == ARRAYDB_COORDINATES_NONE) return true;
    axis->memos = graph_allocate(&p->graph, PINPOINT_MEMO_SIZE * sizeof *axis->memos);
    return axis->memos && coordinate_open(&p->graph, f, n, &axis->line);
}

/* The stored field in a[...], a.u[...] or a[...].u. */
static const value *pinpoint_bind_array(binder *b, const syntax *s, const syntax **list) {
    const syntax *subset = s->kind == SYNTAX_FIELD ? s->items[0] : s;
    if (subset->kind != SYNTAX_SUBSET) return NULL;
    const syntax *array = subset->items[0];
    if ((array->kind == SYNTAX_FIELD ? array->items[0] : array)->kind != SYNTAX_NAME) return NULL;
    *list = subset->items[1];
    if (s == subset) return bind_expression(b, array);
    syntax field = *s;
    field.items = subset->items;
    return bind_expression(b, &field);
}

pinpoint *pinpoint_open(worker *w, arena *a, array_txn txn, const statement *s) {
    if (s->kind != statement_select_kinds() || s->syntax->count != 1) return NULL;
    if (s->parameter_count > PINPOINT_MOST_PARAMETERS) return NULL;
    pinpoint *p = arena_allocate(w, a, sizeof *p);
    if (!p) return NULL;
    p->graph = (graph){.w = w, .arena = a};
    binder b = {.graph = &p->graph, .txn = txn};
    const syntax *list = NULL;
    const value *v = pinpoint_bind_array(&b, s->syntax->items[0]->items[0], &list);
    if (!v || v->kind != VALUE_CELLS || value_is_struct(v) || value_rank(v) != list->count) {
        return NULL;
    }
    p->field = v->fields->node->stage->ready;
    bool has_names = list->count > 0 && list->items[0]->kind == SYNTAX_CALL;
    unsigned named = 0;
    for (int i = 0; i < list->count; i++) {
        bool is_bound = has_names ? pinpoint_bind_named(p, &b, v->frame, list->items[i], &named)
                                  : pinpoint_bind_place(list->items[i], &p->axes[i]);
        if (!is_bound) return NULL;
    }
    return p;
}

const source *pinpoint_field(const pinpoint *p) {
    return p->field;
}

bool pinpoint_takes_point(const pinpoint *p) {
    for (int n = 0; n < p->field->domain.rank; n++) {
        if (p->axes[n].parameter != n + 1 || p->axes[n].memos) return false;
    }
    return true;
}

/* ---- Finding ---- */

static bool pinpoint_find_index(const query_value *place, int64_t *index) {
    if (place->type == ARRAYDB_INT64) {
        *index = place->number.i;
        return *index >= -ARRAYDB_MAX_INDEX && *index <= ARRAYDB_MAX_INDEX;
    }
    if (!type_is_cell(place->type)) return false;
    double real = number_to_double(place->type, place->number);
    if (real != floor(real) || fabs(real) >= 0x1p53) return false;
    *index = (int64_t)real;
    return true;
}

static bool pinpoint_find_coordinate(pinpoint_axis *axis, const query_value *place,
                                     int64_t *index) {
    pinpoint_memo found = {.type = place->type};
    bool is_date = place->type == ARRAYDB_TEXT;
    if (!is_date && !type_is_cell(place->type)) return false;
    bool fits = !is_date || place->bytes.size <= sizeof found.key;
    if (!is_date) found.key[0] = place->number.i;
    if (is_date && fits) memcpy(found.key, place->bytes.bytes, place->bytes.size);
    pinpoint_memo *memo =
        &axis->memos[box_hash_point(found.key, PINPOINT_KEY_WORDS) % PINPOINT_MEMO_SIZE];
    if (fits && memo->type == found.type && memcmp(memo->key, found.key, sizeof found.key) == 0) {
        *index = memo->index;
        return true;
    }
    const char *date = is_date ? (const char *)place->bytes.bytes : NULL;
    double real = is_date ? 0 : number_to_double(place->type, place->number);
    bool is_one = bind_coordinate_cell(&axis->line, real, date, &found.index);
    axis->line.g->status = ARRAYDB_OK;
    if (is_one && fits) *memo = found;
    *index = found.index;
    return is_one;
}

bool pinpoint_find(pinpoint *p, const query_value *parameters, int64_t *point) {
    for (int n = 0; n < p->field->domain.rank; n++) {
        pinpoint_axis *axis = &p->axes[n];
        const query_value *place =
            axis->parameter ? &parameters[axis->parameter - 1] : &axis->constant;
        if (place->type == ARRAYDB_NULL) {
            point[n] = p->field->domain.lo[n] - 1;
        } else if (axis->memos ? !pinpoint_find_coordinate(axis, place, &point[n])
                               : !pinpoint_find_index(place, &point[n])) {
            return false;
        }
    }
    return true;
}

/* ---- What a statement reads ---- */

static bool pinpoint_mentions(binder *b, const syntax *s, const char *array) {
    if (s->text && strcmp(s->text, array) == 0) return true;
    if (s->kind == SYNTAX_CALL && s->text && declared_has_function(b, s->text)) return true;
    for (int i = 0; i < s->count; i++) {
        if (s->items[i] && pinpoint_mentions(b, s->items[i], array)) return true;
    }
    return false;
}

bool pinpoint_may_read(worker *w, array_txn txn, const statement *s, const char *array) {
    /* A member of a collection is read under the collection's name. */
    if (s->kind != statement_select_kinds() || strchr(array, '#')) return true;
    arena a = {0};
    graph g = {.w = w, .arena = &a};
    binder b = {.graph = &g, .txn = txn};
    scratch_mark mark = scratch_save(w);
    bool may = pinpoint_mentions(&b, s->syntax, array) || g.status != ARRAYDB_OK;
    scratch_restore(w, mark);
    arena_free(w, &a);
    return may;
}
