/* import.c: tells a file's format by its content, and chooses and names what to store of it. */
#include "transfer.h"

#include "../format/foreign.h"
#include "../format/npy.h"

#define IMPORT_HEAD_BYTES 4096
#define IMPORT_LISTED_BYTES 600 /* of the names of variables in a message */

typedef struct import_job {
    worker *w;
    arena arena;
    array_txn txn;
    const char *name;
    const arraydb_import_options *options;
    raw_input input;
} import_job;

static bool import_starts(span head, const char *text) {
    return head.size >= strlen(text) && memcmp(head.bytes, text, strlen(text)) == 0;
}

static int import_refuse(worker *w, span head) {
    const char *cause = "it is not a .npy, GeoTIFF or netCDF file";
    if (head.size == 0) cause = "the file is empty";
    if (import_starts(head, "\x1f\x8b")) cause = "it is compressed with gzip: unpack it first";
    if (import_starts(head, "PK\x03\x04")) cause = "it is a zip or .npz archive: unpack it first";
    return worker_fail(w, ARRAYDB_ERROR, "%s", cause);
}

static int import_npy(import_job *job) {
    if (job->options->variable) {
        return worker_fail(job->w, ARRAYDB_ERROR, "a .npy file has no variables to choose from");
    }
    view v;
    int rc = npy_view(job->w, &job->arena, &job->input, &v);
    if (rc != ARRAYDB_OK) return rc;
    return transfer_store(job->w, &job->arena, job->txn, job->name, &v, job->options);
}

/* NAME_variable, with an underscore for whatever a query would have to quote. */
static const char *import_long_name(import_job *job, arena *a, const plugin_variable *v) {
    char *name = arena_format(job->w, a, "%s_%s", job->name, v->path);
    for (char *c = name ? name + strlen(job->name) : NULL; c && *c; c++) {
        if (strchr("/ -.+@:", *c)) *c = '_';
    }
    return name;
}

static int import_variable(import_job *job, const foreign *f, const plugin_variable *v,
                           bool one_of_several) {
    arena a = {0};
    view cells;
    const char *name = one_of_several ? import_long_name(job, &a, v) : job->name;
    int rc = name ? foreign_view(job->w, &a, f, v, &cells) : ARRAYDB_NOMEM;
    if (rc == ARRAYDB_OK) rc = transfer_store(job->w, &a, job->txn, name, &cells, job->options);
    if (rc == ARRAYDB_OK && one_of_several && !job->options->append) {
        worker_notice(job->w, "the variable '%s' is now the array %s", v->path, name);
    }
    if (rc != ARRAYDB_OK && f->contents.variable_count > 1) {
        worker_add_context(job->w, "variable '%s'", v->path);
    }
    arena_free(job->w, &a);
    return rc;
}

static int import_refuse_choice(import_job *job, const foreign *f, const char *problem) {
    buffer names = {0};
    for (int pass = 0; pass < 2; pass++) {
        for (int i = 0; i < f->contents.variable_count && names.size < IMPORT_LISTED_BYTES; i++) {
            const plugin_variable *v = &f->contents.variables[i];
            if (foreign_is_data(f, v) != (pass == 0)) continue;
            buffer_format(job->w, &names, "%s%s", names.size ? ", " : "", v->path);
        }
    }
    int rc = buffer_status(&names);
    if (rc == ARRAYDB_OK) {
        rc = worker_fail(job->w, ARRAYDB_ERROR, "%s; the file has %s%s", problem,
                         names.size ? (const char *)names.bytes : "none",
                         names.size < IMPORT_LISTED_BYTES ? "" : " and more");
    }
    buffer_free(job->w, &names);
    return rc;
}

/* A variable in a group goes by its path, or by its name alone if no other has that. */
static int import_chosen(import_job *job, const foreign *f) {
    const char *wanted = job->options->variable + (job->options->variable[0] == '/');
    const plugin_variable *found = NULL;
    int matches = 0;
    for (int i = 0; i < f->contents.variable_count; i++) {
        const plugin_variable *v = &f->contents.variables[i];
        if (strcmp(v->path, wanted) == 0) return import_variable(job, f, v, false);
        if (strcmp(foreign_name(v->path), wanted) != 0) continue;
        found = v;
        matches++;
    }
    if (matches == 1) return import_variable(job, f, found, false);
    const char *problem = arena_format(job->w, &job->arena, "%s variable is named '%s'",
                                       matches ? "more than one" : "no", wanted);
    return problem ? import_refuse_choice(job, f, problem) : ARRAYDB_NOMEM;
}

static int import_all(import_job *job, const foreign *f) {
    const plugin_variable *variables = f->contents.variables;
    int count = 0;
    int *chosen = arena_allocate(job->w, &job->arena,
                                 ((size_t)f->contents.variable_count + 1) * sizeof *chosen);
    if (!chosen) return ARRAYDB_NOMEM;
    for (int i = 0; i < f->contents.variable_count; i++) {
        if (!foreign_is_data(f, &variables[i])) continue;
        if (variables[i].type != ARRAYDB_NULL || f->contents.variable_count == 1) {
            chosen[count++] = i;
        } else {
            worker_notice(job->w, "the variable '%s' does not hold real numbers, and is left out",
                          variables[i].path);
        }
    }
    int rc =
        count > 0 ? ARRAYDB_OK : import_refuse_choice(job, f, "no variable is an array of data");
    for (int i = 0; i < count && rc == ARRAYDB_OK; i++) {
        rc = import_variable(job, f, &variables[chosen[i]], count > 1);
    }
    return rc;
}

static int import_foreign(import_job *job, plugin_format format) {
    const foreign *f = NULL;
    int rc = foreign_open(job->w, &job->arena, format, &job->input, &f);
    if (rc != ARRAYDB_OK) return rc;
    return job->options->variable ? import_chosen(job, f) : import_all(job, f);
}

static int import_file(import_job *job) {
    uint8_t bytes[IMPORT_HEAD_BYTES];
    span head = {bytes, (size_t)BASE_MIN(job->input.size, sizeof bytes)};
    int rc = raw_input_read(job->w, &job->input, 0, head.size, bytes);
    if (rc != ARRAYDB_OK) return rc;
    if (npy_recognise(head)) return import_npy(job);
    plugin_format format;
    bool is_grid = foreign_recognise(head, &format) && format <= PLUGIN_NETCDF;
    return is_grid ? import_foreign(job, format) : import_refuse(job->w, head);
}

int transfer_import(worker *w, array_txn txn, const char *path, const char *name,
                    const arraydb_import_options *options) {
    static const arraydb_import_options defaults = {0};
    os_file file = {0};
    import_job job = {w, {0}, txn, name, options ? options : &defaults, {.file = &file}};
    int rc = os_open(w, path, 0, &file);
    if (rc == ARRAYDB_OK) rc = os_size(w, &file, &job.input.size);
    if (rc == ARRAYDB_OK) {
        rc = import_file(&job);
        if (rc != ARRAYDB_OK) worker_add_context(w, "cannot import '%s'", path);
    }
    arena_free(w, &job.arena);
    os_close(&file);
    return rc;
}
