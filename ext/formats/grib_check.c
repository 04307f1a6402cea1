/* grib_check.c: walks the messages of a GRIB file and sorts them by their grids. GDAL would pass in
 * silence over one that is cut off, or that is on another grid than the first. */
#include "grib.h"

#define GRIB_WINDOW 4096

typedef struct grib_walk {
    VSILFILE *file;
    uint64_t size;
    bool needs_drafts;
    uint64_t end; /* of the last message so far */
} grib_walk;

/* Padding and headings may lie between messages. */
static bool grib_find_message(const grib_walk *walk, grib_message *out) {
    uint8_t window[GRIB_WINDOW];
    uint64_t at = walk->end;
    for (size_t size = 32; at < walk->size; size = sizeof window) {
        grib_load(walk->file, at, window, size);
        for (size_t i = 0; i + 16 <= size; i++, at++) {
            if (memcmp(window + i, "GRIB", 4) != 0) continue;
            *out = (grib_message){.file = walk->file, .at = at, .grid.edition = window[i + 7]};
            out->length = out->grid.edition == 1 ? grib_number(window + i + 4, 3)
                                                 : grib_number(window + i + 8, 8);
            return true;
        }
    }
    return false;
}

static int grib_check_end(plugin_call *call, const grib_walk *walk, const grib_message *m,
                          int64_t number) {
    uint8_t end[4] = {0};
    if (m->length > 16 && m->length <= walk->size - m->at) {
        grib_load(walk->file, m->at + m->length - sizeof end, end, sizeof end);
    }
    if (memcmp(end, "7777", sizeof end) == 0) return ARRAYDB_OK;
    return formats_fail(call, ARRAYDB_ERROR, "GRIB message %lld is damaged or truncated",
                        (long long)number);
}

/* A new grid joins the list. */
static int grib_find_grid(plugin_call *call, grib_facts *facts, const grib_grid *own,
                          grib_grid **out) {
    for (int i = 0; i < facts->count; i++) {
        grib_grid *other = *out = &facts->grids[i];
        if (other->edition != own->edition || other->points != own->points) continue;
        if (memcmp(other->section, own->section, sizeof own->section) != 0) continue;
        if (!other->flaw) other->flaw = own->flaw;
        return ARRAYDB_OK;
    }
    if (facts->count == GRIB_MOST_GRIDS) {
        return formats_fail(call, ARRAYDB_TOOBIG, "it has over %d grids", GRIB_MOST_GRIDS);
    }
    *out = &facts->grids[facts->count++];
    **out = *own;
    (*out)->packings = NULL;
    (*out)->field_count = 0;
    return ARRAYDB_OK;
}

/* The first walk lists the fields, and finds out whether a second has to make drafts. */
static int grib_walk_messages(plugin_call *call, grib_walk *walk, grib_facts *facts) {
    bool is_drafting = walk->needs_drafts;
    int rc = ARRAYDB_OK;
    grib_message m;
    walk->end = 0;
    for (int64_t number = 1; rc == ARRAYDB_OK && grib_find_message(walk, &m); number++) {
        grib_grid *grid = NULL;
        rc = grib_check_end(call, walk, &m, number);
        if (rc == ARRAYDB_OK) rc = grib_study(&m);
        if (rc == ARRAYDB_OK) rc = grib_find_grid(call, facts, &m.grid, &grid);
        if (rc == ARRAYDB_OK && is_drafting && !grid->flaw) rc = grib_draft(call, &m, grid);
        for (size_t i = 0; i < m.grid.field_count && rc == ARRAYDB_OK && !is_drafting; i++) {
            rc = grib_add_packing(grid, &m.grid.packings[i]);
        }
        VSIFree(m.grid.packings);
        walk->needs_drafts |= facts->count > 1 || m.needs_draft;
        walk->end = m.at + m.length;
    }
    return rc;
}

/* GDAL is shown the file only up to its last message, since it prints about what follows. */
int grib_check(plugin_call *call, const char *path, grib_facts *out) {
    grib_walk walk = {.file = VSIFOpenL(path, "rb")};
    if (!walk.file) return formats_fail(call, ARRAYDB_CANTOPEN, "cannot open '%s'", path);
    VSIFSeekL(walk.file, 0, SEEK_END);
    walk.size = VSIFTellL(walk.file);
    int rc = grib_walk_messages(call, &walk, out);
    if (rc == ARRAYDB_OK && walk.needs_drafts) rc = grib_walk_messages(call, &walk, out);
    VSIFCloseL(walk.file);
    if (rc != ARRAYDB_OK || walk.needs_drafts) return rc;
    if (out->count == 0) return formats_fail(call, ARRAYDB_ERROR, "the GRIB file is truncated");
    out->grids[0].name =
        formats_text(call, "/vsisubfile/0_%llu,%s", (unsigned long long)walk.end, path);
    return out->grids[0].name ? ARRAYDB_OK : ARRAYDB_NOMEM;
}

void grib_forget(plugin_call *call, grib_facts *facts) {
    for (int i = 0; i < facts->count; i++) {
        VSIFree(facts->grids[i].packings);
        if (facts->grids[i].draft) memory_file_end(call, facts->grids[i].draft, ARRAYDB_OK, NULL);
    }
}
