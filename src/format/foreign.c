/* foreign.c: opens a file through the plug-in, and reads its cells. */
#include "foreign.h"

#include "cf.h"
#include "chunks.h"

/* Compressed and sparse files may claim any size. No real one is both this large and this empty. */
#define FOREIGN_PLAUSIBLE_BYTES (UINT64_C(1) << 32)
#define FOREIGN_PLAUSIBLE_RATIO 100000

/* Shares of the memory budget for decoded chunks. */
#define FOREIGN_CELL_SHARE 4
#define FOREIGN_SIDE_SHARE 32 /* a mask or coordinates */

typedef struct foreign_reader {
    const foreign *file;
    const plugin_variable *variable;
    int first_band;
} foreign_reader;

static void foreign_close(worker *w, void *object) {
    const foreign *f = object;
    plugin_frame frame;
    f->table->close(plugin_enter(w, NULL, &frame), f->file, NULL);
}

bool foreign_recognise(span head, plugin_format *out) {
    static const struct {
        const char *start;
        size_t size;
        plugin_format format;
    } signatures[] = {
        {"II*\0", 4, PLUGIN_GEOTIFF}, {"MM\0*", 4, PLUGIN_GEOTIFF},
        {"II+\0", 4, PLUGIN_GEOTIFF}, {"MM\0+", 4, PLUGIN_GEOTIFF},
        {"\x89PNG", 4, PLUGIN_PNG},   {"\xff\xd8\xff", 3, PLUGIN_JPEG},
        {"GIF8", 4, PLUGIN_GIF},      {"BM", 2, PLUGIN_BMP},
    };
    for (size_t i = 0; i < BASE_COUNT(signatures); i++) {
        *out = signatures[i].format;
        if (raw_has(head, 0, signatures[i].start, signatures[i].size)) return true;
    }
    *out = PLUGIN_HDF5;
    /* HDF5, which holds netCDF-4, may start after a block of the user's own. */
    for (size_t offset = 0; offset < head.size; offset = BASE_MAX(2 * offset, 512)) {
        if (raw_has(head, offset, "\x89HDF\r\n\x1a\n", 8)) return true;
    }
    *out = PLUGIN_NETCDF;
    return netcdf3_recognise(head);
}

bool foreign_is_nifti_pair(span head) {
    return raw_has(head, 344, "ni1", 4) || raw_has(head, 4, "ni2\0\r\n", 6);
}

static bool foreign_is_nifti(span head) {
    return raw_has(head, 344, "n+1", 4) || raw_has(head, 4, "n+2\0\r\n", 6) ||
           foreign_is_nifti_pair(head);
}

/* A bulletin's heading may come before the first message. */
static bool foreign_is_grib(span head) {
    for (size_t at = 0; at + 8 <= head.size; at++) {
        uint8_t edition = head.bytes[at + 7];
        if (raw_has(head, at, "GRIB", 4)) return edition == 1 || edition == 2;
        if (head.bytes[at] == 0 && at < 8) return false;
    }
    return false;
}

bool foreign_recognise_file(span head, plugin_format *out) {
    if (foreign_recognise(head, out) && *out != PLUGIN_BMP)
        return true; /* text may start with "BM" too */
    *out = PLUGIN_FITS;
    if (raw_has(head, 0, "SIMPLE  =", 9)) return true;
    *out = foreign_is_nifti(head) ? PLUGIN_NIFTI : PLUGIN_GRIB;
    return *out == PLUGIN_NIFTI || foreign_is_grib(head);
}

static int foreign_survey_classic(worker *w, arena *a, foreign *f) {
    uint8_t bytes[8];
    span head = {bytes, (size_t)BASE_MIN(f->input.size, sizeof bytes)};
    int rc = raw_input_read(w, &f->input, 0, head.size, bytes);
    if (rc != ARRAYDB_OK || !netcdf3_recognise(head)) return rc;
    return netcdf3_survey(w, a, &f->input, &f->classic);
}

int foreign_open(worker *w, arena *a, plugin_format format, const raw_input *input, foreign **out) {
    foreign *f = *out = arena_allocate(w, a, sizeof *f);
    if (!f) return ARRAYDB_NOMEM;
    f->input = *input;
    int rc = format == PLUGIN_NETCDF ? foreign_survey_classic(w, a, f) : ARRAYDB_OK;
    if (rc == ARRAYDB_OK) rc = plugin_load(w, format, &f->table);
    if (rc != ARRAYDB_OK) return rc;
    plugin_frame frame;
    rc = f->table->open(plugin_enter(w, a, &frame), format, input->file ? input->file->path : NULL,
                        (plugin_bytes){input->bytes, (size_t)input->size}, &f->file, &f->contents);
    if (rc != ARRAYDB_OK && f->file) foreign_close(w, f);
    rc = plugin_leave(&frame, rc);
    return rc == ARRAYDB_OK ? arena_defer(w, a, foreign_close, f) : rc;
}

const char *foreign_name(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

bool foreign_is_data(const foreign *f, const plugin_variable *v) {
    const char *name = foreign_name(v->path);
    const char *dimension = v->rank == 1 ? v->dimensions[0].path : NULL;
    if (v->rank == 0 || v->is_auxiliary) return false;
    if (cf_find(v->bands[0].attributes, "grid_mapping_name")) return false;
    if (dimension && strcmp(foreign_name(dimension), name) == 0) return false;
    if (cf_lists(cf_text(f->contents.attributes, "coordinates"), name)) return false;
    for (int i = 0; i < f->contents.variable_count; i++) {
        const plugin_variable *other = &f->contents.variables[i];
        if (other != v && cf_refers_to(other->bands[0].attributes, name)) return false;
    }
    return true;
}

static int foreign_decode(worker *w, const void *context, int first_band, int band_count,
                          const box *b, void *values) {
    const foreign_reader *r = context;
    plugin_frame frame;
    int rc = r->file->table->read(plugin_enter(w, NULL, &frame), r->file->file, r->variable,
                                  r->first_band + first_band, band_count, b, values);
    return plugin_leave(&frame, rc);
}

static box foreign_domain(const plugin_variable *v) {
    box domain = {.rank = v->rank};
    for (int axis = 0; axis < v->rank; axis++) {
        domain.hi[axis] = BASE_MIN(v->dimensions[axis].length, ARRAYDB_MAX_INDEX) - 1;
    }
    return domain;
}

static int foreign_check_plausible(worker *w, const foreign *f, const plugin_variable *v) {
    box domain = foreign_domain(v);
    uint64_t file_size = BASE_MAX(f->input.size, f->contents.folder_size);
    uint64_t size = size_multiply(box_cells(&domain), type_size(v->type) * (uint64_t)v->band_count);
    if (size <= FOREIGN_PLAUSIBLE_BYTES || size / FOREIGN_PLAUSIBLE_RATIO <= file_size) {
        return ARRAYDB_OK;
    }
    return worker_fail(w, ARRAYDB_TOOBIG,
                       "the header claims the cells %s, which is absurd for a file of "
                       "%" PRIu64 " bytes",
                       box_format(&domain).text, file_size);
}

/* Sources for some bands of one type, which the plug-in decodes. */
static int foreign_decoded(worker *w, arena *a, const foreign_reader *bands, int count, size_t room,
                           const source **sources) {
    const plugin_variable *v = bands->variable;
    chunks_file file = {
        .type = cf_stored_type(v, bands->first_band),
        .domain = foreign_domain(v),
        .band_count = count,
        .bands_share_chunks = v->bands_share_chunks,
        .is_read_once = bands->file->is_read_once && v->rank > 1,
        .decode = foreign_decode,
        .context = arena_copy(w, a, bands, sizeof *bands),
    };
    for (int axis = 0; axis < v->rank; axis++) {
        file.chunks.step[axis] = BASE_MAX(v->dimensions[axis].chunk, 1);
    }
    file.is_in_order = file.is_read_once && v->is_stream && (v->bands_share_chunks || count == 1);
    if (file.is_in_order) file.chunks.step[0] = 1;
    return file.context ? chunks_sources(w, a, &file, room, sources) : ARRAYDB_NOMEM;
}

/* Its cell size is 0 unless the cells lie uncompressed in the file, in the variable's own type. */
static raw_layout foreign_plain_layout(const foreign *f, const plugin_variable *v) {
    raw_layout layout = {foreign_domain(v), v->plain.start, v->plain.cell_size,
                         v->plain.first_axis_fastest, 0};
    for (const netcdf3_place *place = f->classic.places; place; place = place->next) {
        if (strcmp(place->name, v->path) != 0 || place->value_size != type_size(v->type)) continue;
        layout.start = place->start;
        layout.cell_size = place->value_size;
        layout.frame_stride = place->has_records ? f->classic.record_size : 0;
    }
    if (v->rank == 0 || box_is_empty(&layout.domain)) layout.cell_size = 0;
    return layout;
}

static int foreign_stored(worker *w, arena *a, const foreign *f, const plugin_variable *v,
                          size_t share, const source **sources) {
    raw_layout layout = foreign_plain_layout(f, v);
    size_t room = w->runtime->budget / share;
    int rc = foreign_check_plausible(w, f, v);
    if (rc == ARRAYDB_OK && !layout.cell_size && !v->bands[0].type) {
        return foreign_decoded(w, a, &(foreign_reader){f, v, 0}, v->band_count, room, sources);
    }
    for (int band = 0; band < v->band_count && rc == ARRAYDB_OK; band++) {
        raw_field field = {.type = cf_stored_type(v, band),
                           .offset = v->bands[band].offset,
                           .big_endian = v->bands[band].big_endian || f->classic.places};
        rc = layout.cell_size ? raw_source(w, a, &f->input, &layout, &field, &sources[band])
                              : foreign_decoded(w, a, &(foreign_reader){f, v, band}, 1,
                                                room / (size_t)v->band_count, &sources[band]);
    }
    return rc;
}

int foreign_sources(worker *w, arena *a, const foreign *f, const plugin_variable *v, bool as_double,
                    const source **sources, arraydb_field *fields) {
    const source *mask = NULL;
    int rc = foreign_stored(w, a, f, v, fields ? FOREIGN_CELL_SHARE : FOREIGN_SIDE_SHARE, sources);
    if (rc == ARRAYDB_OK && v->mask) {
        rc = foreign_stored(w, a, f, v->mask, FOREIGN_SIDE_SHARE, &mask);
    }
    for (int band = 0; band < v->band_count && rc == ARRAYDB_OK; band++) {
        unpack_rules rules;
        rc = cf_unpack_rules(w, v, band, &rules);
        if (rc != ARRAYDB_OK) return rc;
        rules.mask = mask;
        rules.to_double |= as_double;
        rc = unpack_source(w, a, sources[band], &rules, &sources[band]);
        if (!fields) continue;
        fields[band].type = sources[band]->type;
        if (!rules.to_double || type_is_float(cf_stored_type(v, band))) continue;
        fields[band].scale = rules.scale;
        fields[band].offset = rules.offset;
    }
    return rc;
}

const char *foreign_why_no_type(const plugin_variable *v) {
    return v->remark ? v->remark : "its values are text, complex or compound, and not real numbers";
}

static int foreign_check(worker *w, const plugin_variable *v) {
    if (v->type == ARRAYDB_NULL) {
        return worker_fail(w, ARRAYDB_ERROR, "%s", foreign_why_no_type(v));
    }
    if (v->remark) worker_notice(w, "%s", v->remark);
    if (v->rank < 1 || v->rank > ARRAYDB_MAX_RANK) {
        return worker_fail(w, v->rank < 1 ? ARRAYDB_ERROR : ARRAYDB_TOOBIG,
                           "it has %d axes, and an array has 1 to %d", v->rank, ARRAYDB_MAX_RANK);
    }
    if (v->band_count <= ARRAYDB_MAX_FIELDS) return ARRAYDB_OK;
    return worker_fail(w, ARRAYDB_TOOBIG, "it has %d bands, and a cell has at most %d fields",
                       v->band_count, ARRAYDB_MAX_FIELDS);
}

int foreign_view(worker *w, arena *a, const foreign *f, const plugin_variable *v, view *out) {
    int rc = foreign_check(w, v);
    if (rc != ARRAYDB_OK) return rc;
    size_t count = (size_t)v->band_count;
    arraydb_field *fields = arena_allocate(w, a, count * sizeof *fields);
    const source **sources = arena_allocate(w, a, count * sizeof *sources);
    if (!fields || !sources) return ARRAYDB_NOMEM;
    rc = foreign_sources(w, a, f, v, false, sources, fields);
    if (rc != ARRAYDB_OK) return rc;
    *out = (view){
        .schema = {.domain = sources[0]->domain, .field_count = v->band_count, .fields = fields},
        .fields = sources,
    };
    return foreign_describe(w, a, f, v, fields, out);
}
