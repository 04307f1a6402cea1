/* twin_cellwise.c: pairing the cells of operands, and operations on whole structs. */
#include "twin.h"

/* ---- Pairing ---- */

static bool is_named(const twin_array *a) {
    return a->domain.rank > 0 && a->names[0];
}

static int paired_axis(twin *t, const twin_array *a, const twin_array *frame, int axis) {
    if (!is_named(a) || !is_named(frame)) return axis + frame->domain.rank - a->domain.rank;
    const char *found = memchr(frame->names, a->names[axis], (size_t)frame->domain.rank);
    t->gave_up |= !found || *found == TWIN_UNKNOWN_NAME;
    return found ? (int)(found - frame->names) : 0;
}

size_t twin_pair(twin *t, const twin_array *a, const twin_array *frame, const int64_t *point) {
    int64_t place = 0;
    for (int axis = 0; axis < a->domain.rank; axis++) {
        int other = paired_axis(t, a, frame, axis);
        int64_t extent = box_extent(&a->domain, axis);
        t->gave_up |= extent != box_extent(&frame->domain, other);
        place = place * extent + point[other] - frame->domain.lo[other];
    }
    return t->gave_up ? 0 : (size_t)place;
}

/* The result takes the domain of the first operand of the highest rank, or for some operators of
 * the last. What names it takes from a mixture of named and unnamed operands is left open. */
static twin_array choose_frame(twin *t, const twin_node *n, const twin_array *const *in) {
    bool takes_last = n->op == TWIN_GREATER || n->op == TWIN_GREATER_EQUAL || n->op == TWIN_OVERLAY;
    twin_array frame = *in[0];
    int field_count = 1;
    int named = 0;
    int unnamed = 0;
    for (int k = 0; k < n->count; k++) {
        if (in[k]->domain.rank + takes_last > frame.domain.rank) frame = *in[k];
        field_count = BASE_MAX(field_count, in[k]->field_count);
        named += is_named(in[k]);
        unnamed += in[k]->domain.rank > 0 && !is_named(in[k]);
    }
    t->gave_up |= named > 1 && unnamed > 0;
    frame.field_count = field_count;
    return frame;
}

static void forget_mixed_names(const twin_node *n, const twin_array *const *in, twin_array *out) {
    for (int k = 0; k < n->count; k++) {
        if (in[k]->domain.rank == 0 || is_named(in[k]) == is_named(out)) continue;
        memset(out->names, TWIN_UNKNOWN_NAME, sizeof out->names);
        return;
    }
}

/* ---- Structs ---- */

static twin_cell combine(twin *t, twin_op op, twin_cell x, twin_cell y) {
    const twin_operands in = {2, {ARRAYDB_BOOL, ARRAYDB_BOOL}, {x, y}};
    return twin_compute(t, op, ARRAYDB_BOOL, &in);
}

static twin_cell compare_structs(twin *t, twin_op op, const twin_operands *fields, int count) {
    twin_cell rest = twin_compute(t, op, ARRAYDB_BOOL, &fields[count - 1]);
    for (int f = count - 2; f >= 0; f--) {
        bool is_ordering = op != TWIN_EQUAL && op != TWIN_NOT_EQUAL;
        twin_op strictly = op == TWIN_LESS_EQUAL      ? TWIN_LESS
                           : op == TWIN_GREATER_EQUAL ? TWIN_GREATER
                                                      : op;
        twin_cell here = twin_compute(t, strictly, ARRAYDB_BOOL, &fields[f]);
        if (is_ordering) {
            rest =
                combine(t, TWIN_AND, twin_compute(t, TWIN_EQUAL, ARRAYDB_BOOL, &fields[f]), rest);
        }
        rest = combine(t, op == TWIN_EQUAL ? TWIN_AND : TWIN_OR, here, rest);
    }
    return rest;
}

/* The order of structs that have null fields is left open. */
static void pick_struct(twin *t, twin_op op, const twin_operands *fields, twin_array *out,
                        size_t i) {
    twin_cell first_wins = compare_structs(t, op == TWIN_MIN ? TWIN_LESS_EQUAL : TWIN_GREATER_EQUAL,
                                           fields, out->field_count);
    for (int f = 0; f < out->field_count; f++) {
        const twin_operands *in = &fields[f];
        const twin_operands choice = {3,
                                      {ARRAYDB_BOOL, in->types[0], in->types[1]},
                                      {first_wins, in->cells[0], in->cells[1]}};
        t->gave_up |= ((in->cells[0].marks | in->cells[1].marks) & TWIN_ABSENT) != 0;
        out->cells[f][i] = twin_compute(t, TWIN_CASE, out->types[f], &choice);
        out->cells[f][i].marks |= TWIN_LOOSE_ZERO;
    }
}

/* ---- All cells ---- */

static bool is_comparison(twin_op op) {
    return op >= TWIN_EQUAL && op <= TWIN_GREATER_EQUAL;
}

static void compute_cell(twin *t, twin_op op, const twin_operands *fields, int field_count,
                         twin_array *out, size_t i) {
    if (is_comparison(op)) {
        out->cells[0][i] = compare_structs(t, op, fields, field_count);
    } else if (field_count > 1 && (op == TWIN_MIN || op == TWIN_MAX)) {
        pick_struct(t, op, fields, out, i);
    } else {
        for (int f = 0; f < out->field_count; f++) {
            out->cells[f][i] = op == TWIN_STRUCT ? fields[0].cells[f]
                                                 : twin_compute(t, op, out->types[f], &fields[f]);
        }
    }
}

const twin_array *twin_cellwise(twin *t, const twin_node *n, const twin_array *const *in) {
    twin_array frame = choose_frame(t, n, in);
    int field_count = frame.field_count;
    twin_operands fields[TWIN_MAX_FIELDS];
    for (int f = 0; f < TWIN_MAX_FIELDS; f++) {
        fields[f].count = n->count;
        for (int k = 0; k < n->count; k++) {
            fields[f].types[k] = in[k]->types[f % in[k]->field_count];
        }
        frame.types[f] =
            n->op == TWIN_STRUCT ? in[f % n->count]->types[0] : twin_cell_type(n, &fields[f]);
    }
    if (n->op == TWIN_STRUCT) frame.field_count = n->count;
    if (is_comparison(n->op)) frame.field_count = 1;
    twin_array *out = twin_make(t, frame);
    size_t i = 0;
    TWIN_EACH_POINT(point, &frame.domain) {
        for (int k = 0; k < n->count; k++) {
            size_t place = twin_pair(t, in[k], &frame, point);
            for (int f = 0; f < field_count; f++) {
                fields[f].cells[k] = in[k]->cells[f % in[k]->field_count][place];
            }
        }
        if (t->gave_up) return NULL;
        compute_cell(t, n->op, fields, field_count, out, i++);
    }
    forget_mixed_names(n, in, out);
    return out;
}
