/* text_array.c: an array as nested lists. */
#include "text.h"

#include "slab.h"

#include <math.h>

#define TEXT_PIECE_SIZE 16384

/* The most that one value adds, with the marks around it. */
#define TEXT_VALUE_ROOM (TEXT_NUMBER_SIZE + (2 * ARRAYDB_MAX_RANK + 4) * TEXT_MAX_MARK)

typedef struct text_writer {
    const arraydb_schema *schema;
    const text_style *style;
    sink out;
    int64_t next[ARRAYDB_MAX_RANK]; /* the index of the cell to come */
    size_t size;
    char piece[TEXT_PIECE_SIZE];
} text_writer;

static void text_repeat(text_writer *t, text_mark mark, int count) {
    for (int i = 0; i < count; i++) {
        for (const char *c = t->style->marks[mark]; *c; c++) {
            t->piece[t->size++] = *c;
        }
    }
}

static void text_add_value(text_writer *t, arraydb_type type, const uint8_t *bytes, bool null) {
    number value = number_load(type, bytes);
    if (null) {
        text_repeat(t, TEXT_NULL, 1);
    } else if (type == ARRAYDB_BOOL) {
        text_repeat(t, value.u ? TEXT_TRUE : TEXT_FALSE, 1);
    } else if (type_is_float(type) && isinf(value.f)) {
        if (value.f < 0) t->piece[t->size++] = '-';
        text_repeat(t, TEXT_INFINITY, 1);
    } else {
        t->size += text_of_number(type, value, t->piece + t->size);
        bool is_whole = type_is_float(type) && memcmp(t->piece + t->size - 2, ".0", 2) == 0;
        if (is_whole && t->style->is_terse) t->size -= 2;
    }
}

static int text_outer_lists(const text_writer *t) {
    return t->schema->domain.rank - !t->style->has_outer_list;
}

/* Closes the lists that end with this cell, and opens those of the next. */
static void text_end_cell(text_writer *t) {
    const box *domain = &t->schema->domain;
    int axis = domain->rank - 1;
    for (; axis >= 0 && t->next[axis] == domain->hi[axis]; axis--) {
        t->next[axis] = domain->lo[axis];
    }
    int ended = domain->rank - 1 - axis;
    text_repeat(t, TEXT_LIST_END, axis < 0 ? text_outer_lists(t) : ended);
    if (axis < 0) return;
    t->next[axis]++;
    text_repeat(t, ended ? TEXT_BETWEEN_LISTS : TEXT_BETWEEN_CELLS, 1);
    text_repeat(t, TEXT_LIST_START, ended);
}

static int text_flush(worker *w, text_writer *t) {
    size_t size = t->size;
    t->size = 0;
    int rc = worker_check_interrupt(w);
    return rc == ARRAYDB_OK ? t->out.write(w, t->out.context, t->piece, size) : rc;
}

static int text_add_slab(worker *w, void *context, const slab *part) {
    text_writer *t = context;
    const arraydb_field *fields = t->schema->fields;
    int last = t->schema->field_count - 1;
    bool is_struct = fields[0].name != NULL;
    const uint8_t *value = part->cells;
    const uint8_t *null = part->nulls;
    for (size_t cell = 0; cell < part->count; cell++) {
        for (int f = 0; f <= last; f++) {
            int rc = t->size + TEXT_VALUE_ROOM > TEXT_PIECE_SIZE ? text_flush(w, t) : ARRAYDB_OK;
            if (rc != ARRAYDB_OK) return rc;
            text_repeat(t, f == 0 ? TEXT_STRUCT_START : TEXT_BETWEEN_FIELDS, is_struct);
            text_add_value(t, fields[f].type, value, *null++);
            value += type_size(fields[f].type);
        }
        text_repeat(t, TEXT_STRUCT_END, is_struct);
        text_end_cell(t);
    }
    return ARRAYDB_OK;
}

int text_write_styled(worker *w, const view *v, const text_style *style, sink out) {
    const box *domain = &v->schema.domain;
    text_writer t = {.schema = &v->schema, .style = style, .out = out};
    memcpy(t.next, domain->lo, sizeof t.next);
    if (box_is_empty(domain)) {
        text_repeat(&t, TEXT_LIST_START, style->has_outer_list);
        text_repeat(&t, TEXT_LIST_END, style->has_outer_list);
        return text_flush(w, &t);
    }
    text_repeat(&t, TEXT_LIST_START, text_outer_lists(&t));
    int rc = slab_each(w, v, SLAB_IN_ORDER | SLAB_WITH_NULLS, text_add_slab, &t);
    return rc == ARRAYDB_OK ? text_flush(w, &t) : rc;
}

int text_write_view(worker *w, const view *v, sink out) {
    static const text_style plain = {
        {"[", "]", ",", ",", "{", "}", ",", "1", "0", "null", "inf"}, true, false};
    return text_write_styled(w, v, &plain, out);
}
