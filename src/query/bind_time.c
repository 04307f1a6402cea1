/* bind_time.c: the parts of dates, such as month(coord(sst, time)), and times as text. */
#include "bind.h"

#include "period.h"

#include <math.h>

#define BIND_TIME_MAX_TEXTS 1000000

typedef enum bind_date_part {
    BIND_YEAR,
    BIND_MONTH,
    BIND_DAY,
    BIND_DAY_OF_YEAR,
    BIND_HOUR,
    BIND_MINUTE,
    BIND_SECOND
} bind_date_part;

typedef struct bind_date_stage {
    stage base;
    cf_time_units units;
    bind_date_part part;
} bind_date_stage;

static int32_t bind_part_of_day(cf_calendar calendar, bind_date_part part, int64_t day) {
    if (part == BIND_DAY_OF_YEAR)
        return period_place(calendar, period_find_cycle(PERIOD_DAY, PERIOD_YEAR), day);
    cf_date date = cf_time_date(calendar, day);
    return part == BIND_YEAR ? (int32_t)date.year : part == BIND_MONTH ? date.month : date.day;
}

static int32_t bind_part_of_clock(bind_date_part part, int64_t nanosecond) {
    int32_t second = (int32_t)(nanosecond / CF_TIME_SECOND);
    return part == BIND_HOUR ? second / 3600 : part == BIND_MINUTE ? second / 60 % 60 : second % 60;
}

static void bind_date_parts(const bind_date_stage *self, const double *times, size_t count,
                            cell_buffer *out) {
    int32_t *parts = out->values;
    int64_t last_day = INT64_MIN;
    int32_t part = 0;
    out->has_nulls = false;
    for (size_t i = 0; i < count; i++) {
        cf_instant instant;
        out->nulls[i] = !cf_time_instant(&self->units, times[i], &instant);
        if (out->nulls[i]) {
            out->has_nulls = true;
        } else if (self->part >= BIND_HOUR) {
            part = bind_part_of_clock(self->part, instant.nanosecond);
        } else if (instant.day != last_day) {
            part = bind_part_of_day(self->units.calendar, self->part, instant.day);
            last_day = instant.day;
        }
        parts[i] = part;
    }
}

static int bind_date_read(worker *w, const source *s, const box *b, cell_buffer *out) {
    const bind_date_stage *self = (const bind_date_stage *)s;
    scratch_mark mark = scratch_save(w);
    cell_buffer times;
    int rc = cell_buffer_allocate(w, ARRAYDB_FLOAT64, box_cells(b), &times);
    if (rc == ARRAYDB_OK) rc = source_read(w, self->base.operands[0].source, b, &times);
    if (rc == ARRAYDB_OK) bind_date_parts(self, times.values, (size_t)box_cells(b), out);
    scratch_restore(w, mark);
    return rc;
}

static int bind_date_narrow(worker *w, const source *s, box *b, bool *occupied) {
    return source_narrow(w, ((const stage *)s)->operands[0].source, b, occupied);
}

/* The first argument as float64, with the units and calendar that it has, or that follow it. */
static const value *bind_times(binder *b, const syntax *call, cf_time_units *out) {
    graph *g = b->graph;
    const value *v = value_need_cells(g, bind_expression(b, call->items[0]), "a time");
    if (!v) return NULL;
    if (value_is_struct(v)) return graph_fail(g, ARRAYDB_ERROR, "a time cannot be a struct");
    const char *units = frame_attribute_text(g, v->frame, "units");
    const char *calendar = frame_attribute_text(g, v->frame, "calendar");
    if (call->count > 1)
        units = value_need_text(g, bind_expression(b, call->items[1]), "the units");
    if (call->count > 2)
        calendar = value_need_text(g, bind_expression(b, call->items[2]), "the calendar");
    if (g->status != ARRAYDB_OK) return NULL;
    if (cf_time_units_of(g->w, units, calendar, out) != ARRAYDB_OK) {
        return graph_fail(g, ARRAYDB_ERROR, "%s needs times, but %s", call->text,
                          graph_format(g, "%s", g->w->message));
    }
    frame *f = frame_copy(g, v->frame);
    frame_keep_attributes(g, f, false);
    return value_of_node(g, f, cellwise_cast(g, v->fields[0].node, ARRAYDB_FLOAT64));
}

static const value *bind_date(binder *b, const syntax *call, const bind_function *f) {
    static const stage_kind kind = {
        "date", {.read = bind_date_read, .narrow = bind_date_narrow}, NULL};
    graph *g = b->graph;
    cf_time_units units;
    const value *v = bind_times(b, call, &units);
    node *times = v ? v->fields[0].node : NULL;
    bind_lifted lifted;
    if (!times || !bind_lift(b, times->variables, &v->frame->domain, &lifted)) return NULL;
    bind_date_stage *s = stage_new(g, sizeof *s, &kind, ARRAYDB_INT32, &lifted.domain, 1);
    if (!s) return NULL;
    s->base.operands[0] =
        (operand){.node = node_substitute(g, times, &lifted.substitution), .domain = lifted.domain};
    s->base.is_dense = !times->is_sparse;
    s->units = units;
    s->part = (bind_date_part)f->variant;
    return value_of_node(g, v->frame, node_cells(g, &s->base, lifted.index));
}

static const value *bind_text(graph *g, const void *text, size_t size) {
    char *copy = graph_allocate(g, size + 1);
    if (!copy) return NULL;
    memcpy(copy, text, size);
    return value_of_bytes(g, VALUE_TEXT, (span){(const uint8_t *)copy, size});
}

/* Cells cannot be text, so many times become one text: a JSON array. */
static const value *bind_time_list(graph *g, const value *v, const cf_time_units *units) {
    const box *domain = &v->frame->domain;
    if (domain->rank > 1 || box_cells(domain) > BIND_TIME_MAX_TEXTS) {
        return graph_fail(g, ARRAYDB_TOOBIG, "iso_time takes one axis of at most %d times, not %s",
                          BIND_TIME_MAX_TEXTS, frame_describe(g, v->frame));
    }
    cell_buffer times;
    if (!plan_read_all(g, plan_node(g, v->fields[0].node, domain), "the times", &times))
        return NULL;
    buffer list = {0};
    buffer_format(g->w, &list, "[");
    for (size_t i = 0; i < box_cells(domain) && graph_check(g, worker_check_interrupt(g->w)); i++) {
        cf_time_text time = cf_time_format(units, ((const double *)times.values)[i]);
        const char *quote = time.text[0] ? "\"" : "";
        buffer_format(g->w, &list, "%s%s%s%s", i ? "," : "", quote, *quote ? time.text : "null",
                      quote);
    }
    buffer_format(g->w, &list, "]");
    const value *text =
        graph_check(g, buffer_status(&list)) ? bind_text(g, list.bytes, list.size) : NULL;
    buffer_free(g->w, &list);
    return text;
}

static const value *bind_iso_time(binder *b, const syntax *call, const bind_function *f) {
    (void)f;
    graph *g = b->graph;
    cf_time_units units;
    const value *v = bind_times(b, call, &units);
    if (!v || !bind_need_fixed(b, value_variables(v))) return NULL;
    if (value_rank(v) > 0) return bind_time_list(g, v, &units);
    const node *known = plan_constant(g, v->fields[0].node);
    if (!known) return NULL;
    cf_time_text time = cf_time_format(&units, known->is_null ? NAN : known->value.f);
    if (!time.text[0]) return value_of_node(g, NULL, node_null(g, ARRAYDB_BOOL));
    return bind_text(g, time.text, strlen(time.text));
}

const bind_function *bind_time_functions(void) {
    static const bind_function table[] = {
        {"year", 1, 3, NULL, bind_date, BIND_YEAR},
        {"month", 1, 3, NULL, bind_date, BIND_MONTH},
        {"day", 1, 3, NULL, bind_date, BIND_DAY},
        {"day_of_year", 1, 3, NULL, bind_date, BIND_DAY_OF_YEAR},
        {"hour", 1, 3, NULL, bind_date, BIND_HOUR},
        {"minute", 1, 3, NULL, bind_date, BIND_MINUTE},
        {"second", 1, 3, NULL, bind_date, BIND_SECOND},
        {"iso_time", 1, 3, NULL, bind_iso_time, 0},
        {0},
    };
    return table;
}
