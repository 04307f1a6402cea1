/* text_array.c: an array as nested lists. */
#include "text.h"

#include "slab.h"

#define TEXT_PIECE_SIZE 16384

/* The most that one value adds, with the brackets and commas around it. */
#define TEXT_VALUE_ROOM (TEXT_NUMBER_SIZE + 2 * ARRAYDB_MAX_RANK + 4)

typedef struct text_writer {
    const arraydb_schema *schema;
    sink out;
    int64_t next[ARRAYDB_MAX_RANK]; /* the index of the cell to come */
    size_t size;
    char piece[TEXT_PIECE_SIZE];
} text_writer;

static void text_repeat(text_writer *t, char c, int count) {
    for (int i = 0; i < count; i++) {
        t->piece[t->size++] = c;
    }
}

static void text_add_value(text_writer *t, arraydb_type type, const uint8_t *value, bool null) {
    if (null) {
        memcpy(t->piece + t->size, "null", sizeof "null");
        t->size += strlen("null");
    } else {
        t->size += text_of_number(type, number_load(type, value), t->piece + t->size);
    }
}

/* Closes the lists that end with this cell, and opens those of the next. */
static void text_end_cell(text_writer *t) {
    const box *domain = &t->schema->domain;
    int axis = domain->rank - 1;
    for (; axis >= 0 && t->next[axis] == domain->hi[axis]; axis--) {
        t->next[axis] = domain->lo[axis];
    }
    int ended = domain->rank - 1 - axis;
    text_repeat(t, ']', ended);
    if (axis < 0) return;
    t->next[axis]++;
    text_repeat(t, ',', 1);
    text_repeat(t, '[', ended);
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
            text_repeat(t, f == 0 ? '{' : ',', is_struct);
            text_add_value(t, fields[f].type, value, *null++);
            value += type_size(fields[f].type);
        }
        text_repeat(t, '}', is_struct);
        text_end_cell(t);
    }
    return ARRAYDB_OK;
}

int text_write_view(worker *w, const view *v, sink out) {
    const box *domain = &v->schema.domain;
    if (box_is_empty(domain)) return out.write(w, out.context, "[]", 2);
    text_writer t = {.schema = &v->schema, .out = out};
    memcpy(t.next, domain->lo, sizeof t.next);
    text_repeat(&t, '[', domain->rank);
    int rc = slab_each(w, v, SLAB_IN_ORDER | SLAB_WITH_NULLS, text_add_slab, &t);
    return rc == ARRAYDB_OK ? text_flush(w, &t) : rc;
}
