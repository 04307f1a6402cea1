/* intake.c: tells a grid's format by its content, opens it, and chooses among its variables. */
#include "intake.h"

#include "../format/bare.h"
#include "../format/cf.h"
#include "../format/gzip.h"
#include "../format/npy.h"

#define INTAKE_HEAD_BYTES 4096
#define INTAKE_LISTED_BYTES 600 /* of the names of variables in a message */

/* ---- Opening ---- */

typedef struct intake_probe {
    bool is_folder;
    bool is_gzipped;
    bool is_npy;
    bool is_npz;
    bool is_foreign;
    bool is_pair; /* a NIfTI header, whose cells are in another file */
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
    span head = {bytes, sizeof bytes};
    int rc = gzip_peek(w, input, bytes, &head.size, &out->is_gzipped);
    if (rc != ARRAYDB_OK) return rc;
    out->is_npy = npy_recognise(head);
    out->is_npz = npz_recognise(head);
    out->is_foreign = !out->is_npy && !raw_has(head, 0, "PK\x03\x04", 4) &&
                      foreign_recognise_file(head, &out->format);
    out->is_pair = out->is_foreign && foreign_is_nifti_pair(head);
    return ARRAYDB_OK;
}

static int intake_open_file(worker *w, arena *a, const char *path, intake **out) {
    intake *in = *out = arena_allocate(w, a, sizeof *in);
    return in ? raw_input_open(w, a, path, &in->input) : ARRAYDB_NOMEM;
}

/* The name of the other half of a NIfTI pair, if a path ends in `own`; else the path itself. */
static const char *intake_other_half(worker *w, arena *a, const char *path, const char *own,
                                     const char *other) {
    const char *dot = strrchr(path, '.');
    if (!cf_is_one_of(dot, own)) return path;
    char *name = arena_text(w, a, path);
    for (size_t i = 1; name && other[i]; i++) {
        name[(size_t)(dot - path) + i] = (char)(dot[i] < 'a' ? other[i] & ~0x20 : other[i]);
    }
    return name;
}

/* The cells of a pair have no mark of their own, so the header beside them stands for both. */
static int intake_try_header(worker *w, arena *a, const char *path, intake_probe *probe,
                             intake *in) {
    const char *name = intake_other_half(w, a, path, ".img", ".hdr");
    if (!name || name == path) return name ? ARRAYDB_OK : ARRAYDB_NOMEM;
    raw_input header;
    intake_probe found = {0};
    int rc = raw_input_open(w, a, name, &header);
    if (rc == ARRAYDB_OK) rc = intake_look(w, &header, &found);
    if (!found.is_pair) return rc == ARRAYDB_NOMEM ? rc : ARRAYDB_OK;
    *probe = found;
    in->input = header;
    return ARRAYDB_OK;
}

static int intake_open_cells(worker *w, arena *a, const char *header, foreign *pair) {
    const char *name = intake_other_half(w, a, header, ".hdr", ".img");
    if (!name) return ARRAYDB_NOMEM;
    if (name != header) return raw_input_open(w, a, name, &pair->input);
    return worker_fail(w, ARRAYDB_ERROR,
                       "it is the header of a NIfTI pair, whose files must be unpacked, and named "
                       ".hdr and .img");
}

static int intake_start(worker *w, arena *a, const char *path, intake_probe *probe, intake **out) {
    *probe = (intake_probe){0};
    int rc = intake_open_file(w, a, path, out);
    if (rc == ARRAYDB_OK) rc = intake_try_header(w, a, path, probe, *out);
    if (rc == ARRAYDB_OK && !probe->is_pair) rc = intake_look(w, &(*out)->input, probe);
    if (rc == ARRAYDB_OK || rc == ARRAYDB_NOMEM) return rc;

    /* What cannot be read as a file may be a folder. */
    char cause[WORKER_MESSAGE_SIZE];
    memcpy(cause, w->message, sizeof cause);
    if (intake_find_zarr(w, a, path, &probe->is_folder) != ARRAYDB_OK) return ARRAYDB_NOMEM;
    if (!probe->is_folder) return worker_fail(w, rc, "%s", cause);
    probe->is_foreign = true;
    probe->format = PLUGIN_ZARR;
    (*out)->folder.path = path;
    (*out)->input = (raw_input){.file = &(*out)->folder};
    return ARRAYDB_OK;
}

int intake_recognise(worker *w, const char *path, bool *is_grid) {
    arena a = {0};
    intake_probe probe;
    intake *in;
    int rc = intake_start(w, &a, path, &probe, &in);
    *is_grid = probe.is_npy || probe.is_npz || probe.is_foreign;
    arena_free(w, &a);
    return rc;
}

static int intake_refuse(worker *w, const raw_input *input) {
    if (input->size == 0) return worker_fail(w, ARRAYDB_ERROR, "the file is empty");
    return worker_fail(w, ARRAYDB_ERROR,
                       "it is not a .npy, TIFF, netCDF, HDF5, GRIB, FITS, NIfTI, PNG or JPEG "
                       "file; for bare cells, state their type and shape with --raw");
}

/* Bare cells may start with any bytes, so for them only the name tells of gzip. */
static int intake_start_bare(worker *w, arena *a, const char *path, intake_probe *probe,
                             intake **out) {
    *probe = (intake_probe){.is_gzipped = cf_is_one_of(strrchr(path, '.'), ".gz")};
    return intake_open_file(w, a, path, out);
}

static int intake_open_archive(worker *w, arena *a, intake *in) {
    in->container = arena_allocate(w, a, sizeof *in->container);
    int rc = in->container ? npz_open(w, a, &in->input, &in->archive) : ARRAYDB_NOMEM;
    if (rc == ARRAYDB_OK) in->container->contents = in->archive->contents;
    return rc;
}

int intake_open(worker *w, arena *a, const char *path, const char *raw, intake **out) {
    intake_probe probe;
    int rc = (raw ? intake_start_bare : intake_start)(w, a, path, &probe, out);
    if (rc != ARRAYDB_OK) return rc;
    intake *in = *out;
    in->raw = raw;
    in->is_one_plain_file =
        !probe.is_folder && !probe.is_gzipped && !probe.is_pair && !probe.is_npz;
    bool is_for_plugin = probe.is_foreign || probe.is_npz;
    if (!raw && !probe.is_npy && !is_for_plugin) return intake_refuse(w, &in->input);
    if (probe.is_gzipped) rc = gzip_unpack(w, a, &in->input, is_for_plugin, &in->input);
    if (rc != ARRAYDB_OK || !is_for_plugin) return rc;
    if (probe.is_npz) return intake_open_archive(w, a, in);
    rc = foreign_open(w, a, probe.format, &in->input, &in->container);
    if (rc != ARRAYDB_OK || !probe.is_pair) return rc;
    return intake_open_cells(w, a, in->input.file->path, in->container);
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
    if (in->archive) return npz_view(w, a, in->archive, in->chosen[index], out);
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
    plugin_variable v = npz_outline("array", &cells.schema);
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
