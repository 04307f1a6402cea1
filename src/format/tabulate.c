/* tabulate.c: writes an array as CSV or JSON, through a buffer that is emptied as it fills. */
#include "tabulate.h"

#include "cf_time.h"
#include "csv.h"
#include "slab.h"
#include "text.h"

#include <math.h>

#define TABULATE_FLUSH_BYTES 65536
#define TABULATE_LABEL_SIZE 47
#define TABULATE_RUN 256
#define TABULATE_BUDGET_SHARE 64 /* for the labels of one axis */

typedef struct tabulate_label {
    uint8_t size;
    char text[TABULATE_LABEL_SIZE];
} tabulate_label;

/* The labels of some indexes of an axis. Most axes fit whole, and are spelled out once. */
typedef struct tabulate_axis {
    const char *name;
    int64_t first;
    int64_t count;
    int64_t capacity;
    tabulate_label *labels;
} tabulate_axis;

typedef struct tabulate_job {
    worker *w;
    const view *view;
    sink out;
    buffer text;
    tabulate_axis axes[ARRAYDB_MAX_RANK];
} tabulate_job;

static int tabulate_flush(tabulate_job *job, size_t least) {
    int rc = buffer_status(&job->text);
    if (rc != ARRAYDB_OK || job->text.size < least) return rc;
    rc = job->out.write(job->w, job->out.context, job->text.bytes, job->text.size);
    job->text.size = 0;
    return rc == ARRAYDB_OK ? worker_check_interrupt(job->w) : rc;
}

static void tabulate_put(tabulate_job *job, const char *text) {
    buffer_append(job->w, &job->text, text, strlen(text));
}

static int tabulate_name_axes(tabulate_job *job, arena *a) {
    for (int axis = 0; axis < job->view->schema.domain.rank; axis++) {
        const char *name = job->view->schema.axes[axis].name;
        job->axes[axis].name = name ? name : arena_format(job->w, a, "dim_%d", axis);
        if (!job->axes[axis].name) return ARRAYDB_NOMEM;
    }
    return ARRAYDB_OK;
}

/* ---- CSV ---- */

static int tabulate_label_run(tabulate_job *job, int axis, int64_t first, int64_t count,
                              tabulate_label *labels) {
    const arraydb_axis *described = &job->view->schema.axes[axis];
    double values[TABULATE_RUN];
    int rc = ARRAYDB_OK;
    if (described->coordinates) {
        rc = view_read_coordinates(job->w, job->view, axis, first, first + count - 1, values);
    }
    cf_time_units units;
    bool is_time = described->role == ARRAYDB_ROLE_TIME && described->units &&
                   cf_time_parse(described->units, cf_time_calendar(described->calendar), &units);
    for (int64_t i = 0; i < count && rc == ARRAYDB_OK; i++) {
        cf_time_text label = {""};
        if (!described->coordinates) {
            text_of_number(ARRAYDB_INT64, (number){.i = first + i}, label.text);
        } else if (is_time) {
            label = cf_time_format(&units, values[i]);
        } else if (!isnan(values[i])) {
            text_of_number(ARRAYDB_FLOAT64, (number){.f = values[i]}, label.text);
        }
        labels[i].size = (uint8_t)BASE_MIN(strlen(label.text), TABULATE_LABEL_SIZE - 1);
        memcpy(labels[i].text, label.text, labels[i].size);
        labels[i].text[labels[i].size++] = ',';
    }
    return rc;
}

static int tabulate_put_label(tabulate_job *job, int axis, int64_t index) {
    tabulate_axis *own = &job->axes[axis];
    if (index < own->first || index - own->first >= own->count) {
        own->first = index;
        own->count = BASE_MIN(own->capacity, job->view->schema.domain.hi[axis] - index + 1);
        for (int64_t done = 0; done < own->count; done += TABULATE_RUN) {
            int64_t count = BASE_MIN(own->count - done, TABULATE_RUN);
            int rc = tabulate_label_run(job, axis, index + done, count, own->labels + done);
            if (rc != ARRAYDB_OK) return rc;
        }
    }
    const tabulate_label *label = &own->labels[index - own->first];
    buffer_append(job->w, &job->text, label->text, label->size);
    return ARRAYDB_OK;
}

static int tabulate_put_rows(worker *w, void *context, const slab *part) {
    tabulate_job *job = context;
    const arraydb_schema *schema = &job->view->schema;
    const uint8_t *value = part->cells;
    const uint8_t *null = part->nulls;
    box at = part->box;
    int rc = ARRAYDB_OK;
    do {
        for (int axis = 0; axis < at.rank && rc == ARRAYDB_OK; axis++) {
            rc = tabulate_put_label(job, axis, at.lo[axis]);
        }
        for (int f = 0; f < schema->field_count; f++) {
            arraydb_type type = type_storage(schema->fields[f].type);
            char text[TEXT_NUMBER_SIZE];
            size_t size = *null++ ? 0 : text_of_number(type, number_load(type, value), text);
            text[size++] = f + 1 < schema->field_count ? ',' : '\n';
            buffer_append(w, &job->text, text, size);
            value += type_size(type);
        }
        if (rc == ARRAYDB_OK) rc = tabulate_flush(job, TABULATE_FLUSH_BYTES);
    } while (rc == ARRAYDB_OK && box_next_point(&part->box, at.lo));
    return rc;
}

static void tabulate_put_heading(tabulate_job *job, const char *name, const char *end) {
    csv_put_text(job->w, (span){(const uint8_t *)name, strlen(name)}, &job->text);
    tabulate_put(job, end);
}

int tabulate_csv(worker *w, arena *a, const view *v, const char *name, sink out) {
    tabulate_job job = {.w = w, .view = v, .out = out};
    const arraydb_schema *schema = &v->schema;
    int64_t most = (int64_t)(w->runtime->budget / TABULATE_BUDGET_SHARE / sizeof(tabulate_label));
    int rc = tabulate_name_axes(&job, a);
    for (int axis = 0; axis < schema->domain.rank && rc == ARRAYDB_OK; axis++) {
        tabulate_axis *own = &job.axes[axis];
        own->capacity = BASE_MIN(box_extent(&schema->domain, axis) + 1, most);
        own->labels = arena_allocate(w, a, (uint64_t)own->capacity * sizeof *own->labels);
        if (!own->labels) rc = ARRAYDB_NOMEM;
        tabulate_put_heading(&job, own->name, ",");
    }
    for (int f = 0; f < schema->field_count; f++) {
        const char *field = schema->fields[f].name;
        tabulate_put_heading(&job, field ? field : name, f + 1 < schema->field_count ? "," : "\n");
    }
    if (rc == ARRAYDB_OK)
        rc = slab_each(w, v, SLAB_IN_ORDER | SLAB_WITH_NULLS, tabulate_put_rows, &job);
    if (rc == ARRAYDB_OK) rc = tabulate_flush(&job, 1);
    buffer_free(w, &job.text);
    return rc;
}

/* ---- JSON, which has no word for infinity. This number reads back as it. ---- */

#define TABULATE_INFINITY "9e999"

static void tabulate_put_string(tabulate_job *job, const char *before, const char *text,
                                size_t size) {
    buffer_format(job->w, &job->text, "%s\"", before);
    for (size_t i = 0; i < size; i++) {
        if ((uint8_t)text[i] < ' ' || text[i] == '"' || text[i] == '\\') {
            buffer_format(job->w, &job->text, "\\u%04x", (unsigned)text[i]);
        } else {
            buffer_append(job->w, &job->text, text + i, 1);
        }
    }
    tabulate_put(job, "\"");
}

static void tabulate_put_name(tabulate_job *job, const char *before, const char *name) {
    tabulate_put_string(job, before, name, strlen(name));
}

static void tabulate_put_number(tabulate_job *job, bool is_first, arraydb_type type, number value) {
    char text[TEXT_NUMBER_SIZE];
    text_of_number(type_storage(type), value, text);
    const char *word = text;
    if (type_is_float(type) && isnan(value.f)) word = "null";
    if (type_is_float(type) && isinf(value.f))
        word = value.f > 0 ? TABULATE_INFINITY : "-" TABULATE_INFINITY;
    tabulate_put(job, is_first ? "" : ",");
    tabulate_put(job, word);
}

static void tabulate_put_attributes(tabulate_job *job) {
    const arraydb_schema *schema = &job->view->schema;
    for (int i = 0; i < schema->attribute_count; i++) {
        const arraydb_attribute *own = &schema->attributes[i];
        tabulate_put_name(job, i ? "," : "", own->name);
        if (own->type == ARRAYDB_TEXT) {
            tabulate_put_string(job, ":", own->value, own->count);
            continue;
        }
        tabulate_put(job, own->count == 1 ? ":" : ":[");
        for (size_t k = 0; k < own->count; k++) {
            const uint8_t *at = (const uint8_t *)own->value + k * type_size(own->type);
            tabulate_put_number(job, k == 0, own->type, number_load(own->type, at));
        }
        tabulate_put(job, own->count == 1 ? "" : "]");
    }
}

static int tabulate_put_coordinates(tabulate_job *job, int axis, bool is_first) {
    const arraydb_axis *described = &job->view->schema.axes[axis];
    const box *domain = &job->view->schema.domain;
    tabulate_put_name(job, is_first ? "" : ",", job->axes[axis].name);
    tabulate_put_name(job, ":{\"dims\":[", job->axes[axis].name);
    tabulate_put(job, "],\"attrs\":{");
    if (described->units) tabulate_put_name(job, "\"units\":", described->units);
    if (described->units && described->calendar) {
        tabulate_put_name(job, ",\"calendar\":", described->calendar);
    }
    tabulate_put(job, "},\"data\":[");
    int rc = ARRAYDB_OK;
    for (int64_t at = domain->lo[axis]; at <= domain->hi[axis] && rc == ARRAYDB_OK;) {
        double values[TABULATE_RUN];
        int64_t count = BASE_MIN(domain->hi[axis] - at + 1, TABULATE_RUN);
        rc = view_read_coordinates(job->w, job->view, axis, at, at + count - 1, values);
        for (int64_t i = 0; i < count && rc == ARRAYDB_OK; i++, at++) {
            tabulate_put_number(job, at == domain->lo[axis], ARRAYDB_FLOAT64,
                                (number){.f = values[i]});
        }
        if (rc == ARRAYDB_OK) rc = tabulate_flush(job, TABULATE_FLUSH_BYTES);
    }
    tabulate_put(job, "]}");
    return rc;
}

static int tabulate_put_description(tabulate_job *job, const char *name) {
    const arraydb_schema *schema = &job->view->schema;
    tabulate_put_name(job, "{\"name\":", name);
    for (int axis = 0; axis < schema->domain.rank; axis++) {
        tabulate_put_name(job, axis ? "," : ",\n\"dims\":[", job->axes[axis].name);
    }
    for (int f = 0; f < schema->field_count && schema->fields[0].name; f++) {
        tabulate_put_name(job, f ? "," : "],\n\"fields\":[", schema->fields[f].name);
    }
    tabulate_put(job, "],\n\"attrs\":{");
    tabulate_put_attributes(job);
    tabulate_put(job, "},\n\"coords\":{");
    int rc = ARRAYDB_OK;
    for (int axis = 0, count = 0; axis < schema->domain.rank && rc == ARRAYDB_OK; axis++) {
        if (schema->axes[axis].coordinates) rc = tabulate_put_coordinates(job, axis, count++ == 0);
    }
    tabulate_put(job, "},\n\"data\":");
    return rc == ARRAYDB_OK ? tabulate_flush(job, 1) : rc;
}

int tabulate_json(worker *w, arena *a, const view *v, const char *name, sink out) {
    static const text_style style = {
        {"[", "]", ",\n", ",", "[", "]", ",", "true", "false", "null", TABULATE_INFINITY},
        .has_outer_list = true};
    tabulate_job job = {.w = w, .view = v, .out = out};
    int rc = tabulate_name_axes(&job, a);
    if (rc == ARRAYDB_OK) rc = tabulate_put_description(&job, name);
    buffer_free(w, &job.text);
    if (rc == ARRAYDB_OK) rc = text_write_styled(w, v, &style, out);
    return rc == ARRAYDB_OK ? out.write(w, out.context, "}\n", 2) : rc;
}
