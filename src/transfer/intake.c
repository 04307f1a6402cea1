/* intake.c: tells a grid's format by its content, opens it, and chooses among its variables. */
#include "intake.h"

#include "../format/bare.h"
#include "../format/cf.h"
#include "../format/gunzip.h"
#include "../format/npy.h"

#define INTAKE_HEAD_BYTES 4096
#define INTAKE_LISTED_BYTES 600 /* of the names of variables in a message */

/* ---- Opening ---- */

typedef struct intake_probe {
    bool is_folder;
    bool is_gzipped;
    bool is_npy;
    bool is_foreign;
    plugin_format format;
} intake_probe;

static int intake_find_zarr(worker *w, arena *a, const char *path, bool *found) {
    static const char *const marks[] = {".zgroup", ".zarray", "zarr.json"};
    for (size_t i = 0; i < BASE_COUNT(marks) && !*found; i++) {
        const char *inside = arena_format(w, a, "%s/%s", path, marks[i]);
        if (!inside) return ARRAYDB_NOMEM;
        os_file file = {0};
        *found = os_open(w, inside, 0, &file) == ARRAYDB_OK;
        os_close(&file);
    }
    return ARRAYDB_OK;
}

static int intake_look(worker *w, const raw_input *input, intake_probe *out) {
    uint8_t bytes[INTAKE_HEAD_BYTES];
    span head = {bytes, (size_t)BASE_MIN(input->size, sizeof bytes)};
    int rc = raw_input_read(w, input, 0, head.size, bytes);
    out->is_gzipped = rc == ARRAYDB_OK && gunzip_recognise(head);
    if (out->is_gzipped) {
        head.size = sizeof bytes;
        rc = gunzip_head(w, input, bytes, &head.size);
    }
    if (rc != ARRAYDB_OK) return rc;
    out->is_npy = npy_recognise(head);
    out->is_foreign = !out->is_npy && foreign_recognise_file(head, &out->format);
    return ARRAYDB_OK;
}

static void intake_close(worker *w, void *file) {
    (void)w;
    os_close(file);
}

static int intake_open_file(worker *w, arena *a, const char *path, intake **out) {
    intake *in = *out = arena_allocate(w, a, sizeof *in);
    if (!in) return ARRAYDB_NOMEM;
    in->input.file = &in->file;
    int rc = os_open(w, path, 0, &in->file);
    if (rc == ARRAYDB_OK) rc = arena_defer(w, a, intake_close, &in->file);
    return rc == ARRAYDB_OK ? os_size(w, &in->file, &in->input.size) : rc;
}

static int intake_start(worker *w, arena *a, const char *path, intake_probe *probe, intake **out) {
    *probe = (intake_probe){0};
    int rc = intake_open_file(w, a, path, out);
    if (rc == ARRAYDB_OK) rc = intake_look(w, &(*out)->input, probe);
    if (rc == ARRAYDB_OK || rc == ARRAYDB_NOMEM) return rc;

    /* What cannot be read as a file may be a folder. */
    char cause[WORKER_MESSAGE_SIZE];
    memcpy(cause, w->message, sizeof cause);
    if (intake_find_zarr(w, a, path, &probe->is_folder) != ARRAYDB_OK) return ARRAYDB_NOMEM;
    if (!probe->is_folder) return worker_fail(w, rc, "%s", cause);
    probe->is_foreign = true;
    probe->format = PLUGIN_ZARR;
    (*out)->file.path = path;
    (*out)->input.size = 0;
    return ARRAYDB_OK;
}

int intake_recognise(worker *w, const char *path, bool *is_grid) {
    arena a = {0};
    intake_probe probe;
    intake *in;
    int rc = intake_start(w, &a, path, &probe, &in);
    *is_grid = probe.is_npy || probe.is_foreign;
    arena_free(w, &a);
    return rc;
}

static int intake_refuse(worker *w, const raw_input *input) {
    uint8_t head[4] = {0};
    int rc = raw_input_read(w, input, 0, (size_t)BASE_MIN(input->size, sizeof head), head);
    const char *cause = "it is not a .npy, TIFF, netCDF, HDF5, GRIB, FITS, NIfTI, PNG or JPEG "
                        "file; for bare cells, state their type and shape with --raw";
    if (input->size == 0) cause = "the file is empty";
    if (memcmp(head, "PK\x03\x04", 4) == 0) cause = "it is a zip or .npz archive: unpack it first";
    return rc == ARRAYDB_OK ? worker_fail(w, ARRAYDB_ERROR, "%s", cause) : rc;
}

/* Bare cells may start with any bytes, so for them only the name tells of gzip. */
static int intake_start_bare(worker *w, arena *a, const char *path, intake_probe *probe,
                             intake **out) {
    *probe = (intake_probe){.is_gzipped = cf_is_one_of(strrchr(path, '.'), ".gz")};
    return intake_open_file(w, a, path, out);
}

int intake_open(worker *w, arena *a, const char *path, const char *raw, intake **out) {
    intake_probe probe;
    int rc = (raw ? intake_start_bare : intake_start)(w, a, path, &probe, out);
    if (rc != ARRAYDB_OK) return rc;
    intake *in = *out;
    in->raw = raw;
    in->is_one_plain_file = !probe.is_folder && !probe.is_gzipped;
    if (!raw && !probe.is_npy && !probe.is_foreign) return intake_refuse(w, &in->input);
    if (probe.is_gzipped) rc = gunzip_file(w, a, &in->input, probe.is_foreign, &in->input);
    if (rc != ARRAYDB_OK || !probe.is_foreign) return rc;
    return foreign_open(w, a, probe.format, &in->input, &in->container);
}

/* ---- Choosing ---- */

static int intake_refuse_choice(worker *w, const foreign *f, const char *problem) {
    buffer names = {0};
    for (int pass = 0; pass < 2; pass++) {
        for (int i = 0; i < f->contents.variable_count && names.size < INTAKE_LISTED_BYTES; i++) {
            const plugin_variable *v = &f->contents.variables[i];
            if (foreign_is_data(f, v) != (pass == 0)) continue;
            buffer_format(w, &names, "%s%s", names.size ? ", " : "", v->path);
        }
    }
    int rc = buffer_status(&names);
    if (rc == ARRAYDB_OK) {
        rc = worker_fail(w, ARRAYDB_ERROR, "%s; the file has %s%s", problem,
                         names.size ? (const char *)names.bytes : "none",
                         names.size < INTAKE_LISTED_BYTES ? "" : " and more");
    }
    buffer_free(w, &names);
    return rc;
}

/* A variable in a group goes by its path, or by its name alone if no other has that. */
static int intake_choose_one(worker *w, arena *a, intake *in, const char *wanted) {
    const foreign *f = in->container;
    int matches = 0;
    in->count = 1;
    for (int i = 0; i < f->contents.variable_count; i++) {
        const plugin_variable *v = &f->contents.variables[i];
        bool is_exact = strcmp(v->path, wanted) == 0;
        if (!is_exact && strcmp(foreign_name(v->path), wanted) != 0) continue;
        in->chosen[0] = v;
        if (is_exact) return ARRAYDB_OK;
        matches++;
    }
    if (matches == 1) return ARRAYDB_OK;
    const char *problem =
        arena_format(w, a, "%s variable is named '%s'", matches ? "more than one" : "no", wanted);
    return problem ? intake_refuse_choice(w, f, problem) : ARRAYDB_NOMEM;
}

/* If none has numbers, the first is chosen, for its view to say what is wrong. */
static int intake_choose_all(worker *w, intake *in) {
    const foreign *f = in->container;
    int candidates = 0;
    for (int i = 0; i < f->contents.variable_count; i++) {
        const plugin_variable *v = &f->contents.variables[i];
        if (!foreign_is_data(f, v)) continue;
        in->chosen[candidates++] = v;
        in->count += v->type != ARRAYDB_NULL;
    }
    if (candidates == 0) return intake_refuse_choice(w, f, "no variable is an array of data");
    for (int i = 0, kept = 0; i < candidates && in->count > 0; i++) {
        const plugin_variable *v = in->chosen[i];
        if (v->type != ARRAYDB_NULL) {
            in->chosen[kept++] = v;
        } else {
            worker_notice(w, "the variable '%s' is left out: %s", v->path, foreign_why_no_type(v));
        }
    }
    in->count = BASE_MAX(in->count, 1);
    return ARRAYDB_OK;
}

int intake_choose(worker *w, arena *a, intake *in, const char *variable) {
    if (!in->container) {
        in->count = 1;
        if (!variable) return ARRAYDB_OK;
        return worker_fail(w, ARRAYDB_ERROR, "a %s file has no variables to choose from",
                           in->raw ? "raw" : ".npy");
    }
    size_t most = (size_t)in->container->contents.variable_count + 1;
    in->chosen = (const plugin_variable **)arena_allocate(w, a, most * sizeof(plugin_variable *));
    if (!in->chosen) return ARRAYDB_NOMEM;
    if (!variable) return intake_choose_all(w, in);
    return intake_choose_one(w, a, in, variable + (variable[0] == '/'));
}

int intake_view(worker *w, arena *a, const intake *in, int index, view *out) {
    if (in->container) return foreign_view(w, a, in->container, in->chosen[index], out);
    return in->raw ? bare_view(w, a, &in->input, in->raw, out) : npy_view(w, a, &in->input, out);
}

/* ---- Listing ---- */

static void intake_describe_variable(worker *w, const plugin_variable *v, buffer *line) {
    const char *type = v->type == ARRAYDB_NULL ? "other" : type_name(cf_stored_type(v, 0));
    if (v->band_count > 1) {
        buffer_format(w, line, "%s|%d fields|(", v->path, v->band_count);
    } else {
        buffer_format(w, line, "%s|%s|(", v->path, type);
    }
    for (int axis = 0; axis < v->rank && v->rank <= ARRAYDB_MAX_RANK; axis++) {
        const char *path = v->dimensions[axis].path;
        buffer_format(w, line, "%s%s%s%" PRId64, axis ? ", " : "", path ? foreign_name(path) : "",
                      path ? " " : "", v->dimensions[axis].length);
    }
    const char *title = cf_text(v->bands[0].attributes, "long_name");
    buffer_format(w, line, ")|%.*s", title ? (int)strcspn(title, "\n") : 0, title ? title : "");
}

static int intake_describe_plain(worker *w, arena *a, const intake *in, buffer *line) {
    view cells;
    int rc = intake_view(w, a, in, 0, &cells);
    if (rc != ARRAYDB_OK) return rc;
    plugin_variable v = {.path = "array",
                         .type = cells.schema.fields[0].type,
                         .rank = cells.schema.domain.rank,
                         .band_count = cells.schema.field_count,
                         .bands = &(plugin_band){0}};
    for (int axis = 0; axis < v.rank; axis++) {
        v.dimensions[axis].length = box_extent(&cells.schema.domain, axis);
    }
    intake_describe_variable(w, &v, line);
    return ARRAYDB_OK;
}

static int intake_report(worker *w, buffer *line, arraydb_reporter report, void *context) {
    int rc = buffer_status(line);
    line->size = 0;
    if (rc != ARRAYDB_OK || report(context, (const char *)line->bytes) == 0) return rc;
    return worker_fail(w, ARRAYDB_INTERRUPT, "interrupted");
}

int intake_list(worker *w, arena *a, const intake *in, arraydb_reporter report, void *context) {
    const foreign *f = in->container;
    buffer line = {0};
    int rc = f ? ARRAYDB_OK : intake_describe_plain(w, a, in, &line);
    if (!f && rc == ARRAYDB_OK) rc = intake_report(w, &line, report, context);
    for (int pass = 0; f && pass < 2; pass++) {
        for (int i = 0; i < f->contents.variable_count && rc == ARRAYDB_OK; i++) {
            const plugin_variable *v = &f->contents.variables[i];
            if (v->rank == 0 || foreign_is_data(f, v) != (pass == 0)) continue;
            intake_describe_variable(w, v, &line);
            rc = intake_report(w, &line, report, context);
        }
    }
    buffer_free(w, &line);
    return rc;
}
