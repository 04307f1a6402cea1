/* dissolve.c: merges stretches of the curve, and then their unions, a few neighbours at a time.
 * A polygon that is far from the other unions passes a merge untouched. */
#include "dissolve.h"

#include "../base/pool.h"
#include "../geo/wkb.h"
#include "../records/search_bits.h"
#include "browse.h"
#include "harvest.h"

#ifdef ARRAYDB_WITH_GEOS

#define DISSOLVE_STRETCHES 4 /* of a block */
#define DISSOLVE_STRETCH_GROUPS (ROW_BLOCK_MAX / ROW_GROUP / DISSOLVE_STRETCHES)
#define DISSOLVE_FAN 4
#define DISSOLVE_WAVE 64 /* blocks that are merged to one before more are read */

typedef struct dissolve_job {
    const row_source *rows;
    const row_node *blocks;
    buffer *parts; /* lists of polygons, each a union */
    size_t count;
    size_t stride; /* between the parts that are left */
    atomic_bool *lacks_z;
} dissolve_job;

/* ---- Rows ---- */

/* Takes what GEOS returned, and appends its polygons. */
static int dissolve_take_apart(bridge *b, GEOSGeometry *g, bool checks, buffer *out) {
    if (!g) return bridge_fail(b);
    int type = GEOSGeomTypeId_r(b->geos, g);
    bool is_empty = GEOSisEmpty_r(b->geos, g);
    int rc = ARRAYDB_OK;
    if (type == GEOS_POLYGON && !is_empty) {
        rc = dissolve_append(b, out, g);
        return rc == ARRAYDB_OK && checks ? bridge_require_valid(b, g) : rc;
    }
    if (!is_empty && type != GEOS_MULTIPOLYGON && type != GEOS_GEOMETRYCOLLECTION) {
        rc = worker_fail(b->w, ARRAYDB_ERROR,
                         "polygon_union() takes polygons; ST_Union takes any shape");
    }
    for (int i = 0; rc == ARRAYDB_OK && !is_empty && i < GEOSGetNumGeometries_r(b->geos, g); i++) {
        rc = dissolve_take_apart(b, GEOSGeom_clone_r(b->geos, GEOSGetGeometryN_r(b->geos, g, i)),
                                 checks, out);
    }
    bridge_free(b, g);
    return rc;
}

static int dissolve_read(bridge *b, span wkb, bool checks, buffer *out) {
    GEOSGeometry *g = NULL;
    int rc = bridge_read(b, wkb, &g);
    return rc == ARRAYDB_OK ? dissolve_take_apart(b, g, checks, out) : rc;
}

static bool dissolve_all_have_z(const bridge *b, const buffer *polygons) {
    for (size_t i = 0; i < dissolve_count(polygons); i++) {
        if (GEOSHasZ_r(b->geos, dissolve_items(polygons)[i]) != 1) return false;
    }
    return true;
}

static int dissolve_read_groups(bridge *b, const row_source *rows, const row_block *block,
                                search_run run, buffer *out) {
    const int64_t *ids;
    row_part part;
    int rc = browse_ids(b->w, rows, block, run.first, run.count, &ids);
    if (rc == ARRAYDB_OK)
        rc = rows->methods->fetch(b->w, rows, block, rows->geometry, run.first, run.count, &part);
    for (size_t i = 0; rc == ARRAYDB_OK && browse_next_row(block, run.first, run.count, &i); i++) {
        row_value value;
        row_get(&rows->table, rows->geometry, &part.values, i, &value);
        if (!value.is_null) rc = dissolve_read(b, value.bytes, true, out);
        if (rc == ARRAYDB_ERROR)
            worker_add_context(b->w, "row %" PRId64 " of %s", ids[i], rows->name);
    }
    return rc;
}

static int dissolve_stretch_task(worker *w, void *context, size_t index) {
    const dissolve_job *job = context;
    const row_source *rows = job->rows;
    buffer polygons = {0};
    row_block block;
    bridge b;
    int rc = bridge_begin(w, &b);
    if (rc == ARRAYDB_OK)
        rc = rows->methods->open(w, rows, &job->blocks[index / DISSOLVE_STRETCHES], &block);
    uint64_t groups = rc == ARRAYDB_OK ? search_live_groups(block.live, block.group_count) : 0;
    groups &= search_bits_below(DISSOLVE_STRETCH_GROUPS)
              << index % DISSOLVE_STRETCHES * DISSOLVE_STRETCH_GROUPS;
    while (groups && rc == ARRAYDB_OK) {
        rc = dissolve_read_groups(&b, rows, &block, search_bits_take_run(&groups), &polygons);
    }
    if (rc == ARRAYDB_OK && !dissolve_all_have_z(&b, &polygons)) *job->lacks_z = true;
    if (rc == ARRAYDB_OK) rc = dissolve_merge(&b, &polygons, &job->parts[index]);
    dissolve_clear(&b, &polygons);
    bridge_end(&b);
    return rc;
}

/* ---- Parts ---- */

static geo_box dissolve_box_of(const bridge *b, const GEOSGeometry *g) {
    geo_box box = {-INFINITY, -INFINITY, INFINITY, INFINITY};
    GEOSGeom_getXMin_r(b->geos, g, &box.xmin);
    GEOSGeom_getYMin_r(b->geos, g, &box.ymin);
    GEOSGeom_getXMax_r(b->geos, g, &box.xmax);
    GEOSGeom_getYMax_r(b->geos, g, &box.ymax);
    return box;
}

/* Empties the parts into the polygons that may meet those of another, and the rest. */
static int dissolve_sort_out(bridge *b, buffer *const *parts, size_t count, buffer *near,
                             buffer *far) {
    geo_box boxes[DISSOLVE_FAN];
    for (size_t p = 0; p < count; p++) {
        boxes[p] = GEO_NO_BOX;
        for (size_t i = 0; i < dissolve_count(parts[p]); i++) {
            geo_box own = dissolve_box_of(b, dissolve_items(parts[p])[i]);
            geo_box_extend(&boxes[p], &own);
        }
    }
    int rc = ARRAYDB_OK;
    for (size_t p = 0; p < count; p++) {
        for (size_t i = 0; i < dissolve_count(parts[p]) && rc == ARRAYDB_OK; i++) {
            GEOSGeometry **polygon = &dissolve_items(parts[p])[i];
            geo_box own = dissolve_box_of(b, *polygon);
            bool is_near = false;
            for (size_t other = 0; other < count; other++) {
                is_near |= other != p && geo_box_meets(&own, &boxes[other]);
            }
            rc = dissolve_append(b, is_near ? near : far, *polygon);
            *polygon = NULL;
        }
        dissolve_clear(b, parts[p]);
    }
    return rc;
}

static int dissolve_parts_task(worker *w, void *context, size_t index) {
    const dissolve_job *job = context;
    buffer *parts[DISSOLVE_FAN];
    size_t count = 0;
    size_t first = index * DISSOLVE_FAN * job->stride;
    for (size_t i = first; i < job->count && count < DISSOLVE_FAN; i += job->stride) {
        parts[count++] = &job->parts[i];
    }
    buffer near = {0};
    buffer merged = {0};
    bridge b;
    int rc = bridge_begin(w, &b);
    if (rc == ARRAYDB_OK) rc = dissolve_sort_out(&b, parts, count, &near, &merged);
    if (rc == ARRAYDB_OK) rc = dissolve_merge(&b, &near, &merged);
    if (rc == ARRAYDB_OK) {
        job->parts[first] = merged;
    } else {
        dissolve_clear(&b, &merged);
    }
    dissolve_clear(&b, &near);
    bridge_end(&b);
    return rc;
}

/* Leaves the union of the parts that are `stride` apart in the first. */
static int dissolve_reduce(worker *w, dissolve_job job) {
    int rc = ARRAYDB_OK;
    for (; job.stride < job.count && rc == ARRAYDB_OK; job.stride *= DISSOLVE_FAN) {
        rc = pool_run(w, (job.count - 1) / (DISSOLVE_FAN * job.stride) + 1, dissolve_parts_task,
                      &job);
    }
    return rc;
}

static int dissolve_blocks(worker *w, dissolve_job all) {
    int rc = ARRAYDB_OK;
    for (size_t first = 0; first < all.count && rc == ARRAYDB_OK; first += all.stride) {
        dissolve_job wave = {all.rows,
                             all.blocks + first / DISSOLVE_STRETCHES,
                             all.parts + first,
                             BASE_MIN(all.stride, all.count - first),
                             1,
                             all.lacks_z};
        rc = pool_run(w, wave.count, dissolve_stretch_task, &wave);
        if (rc == ARRAYDB_OK) rc = dissolve_reduce(w, wave);
        if (rc == ARRAYDB_OK) rc = worker_report_progress(w, (double)first / (double)all.count);
    }
    return rc == ARRAYDB_OK ? dissolve_reduce(w, all) : rc;
}

static int dissolve_write(bridge *b, buffer *polygons, wkb_form form, buffer *out) {
    size_t count = dissolve_count(polygons);
    if (count == 0) return ARRAYDB_OK;
    GEOSGeometry *all = NULL;
    buffer wkb = {0};
    int rc = count > 1 ? dissolve_collect(b, polygons, GEOS_MULTIPOLYGON, &all) : ARRAYDB_OK;
    if (rc == ARRAYDB_OK) rc = bridge_write(b, all ? all : dissolve_items(polygons)[0], 0, &wkb);
    bridge_free(b, all);
    if (rc == ARRAYDB_OK) rc = wkb_rewrite(b->w, (span){wkb.bytes, wkb.size}, form, out);
    buffer_free(b->w, &wkb);
    return rc;
}

static bool dissolve_has_box(const void *context, const row_node *node) {
    (void)context;
    return !geo_box_is_empty(&node->box);
}

int dissolve_stream(worker *w, arena *a, const row_source *rows, row_stream **out) {
    buffer blocks = {0};
    buffer wkb = {0};
    bridge b;
    int rc = bridge_begin(w, &b);
    if (rc == ARRAYDB_OK) rc = row_source_blocks(w, rows, dissolve_has_box, NULL, &blocks);
    atomic_bool lacks_z = false;
    dissolve_job job = {rows,
                        (const row_node *)blocks.bytes,
                        NULL,
                        blocks.size / sizeof(row_node) * DISSOLVE_STRETCHES,
                        (size_t)DISSOLVE_WAVE * DISSOLVE_STRETCHES,
                        &lacks_z};
    if (rc == ARRAYDB_OK) {
        job.parts = arena_allocate(w, a, (job.count + 1) * sizeof *job.parts);
        rc = job.parts ? dissolve_blocks(w, job) : ARRAYDB_NOMEM;
    }
    wkb_form form = {.srid = rows->table.srid, .has_z = !lacks_z};
    if (rc == ARRAYDB_OK) rc = dissolve_write(&b, job.parts, form, &wkb);
    for (size_t i = 0; job.parts && i < job.count; i++) {
        dissolve_clear(&b, &job.parts[i]);
    }
    bridge_end(&b);
    if (rc == ARRAYDB_OK)
        rc = harvest_geometry(w, a, &rows->table, (span){wkb.bytes, wkb.size}, out);
    buffer_free(w, &wkb);
    buffer_free(w, &blocks);
    return rc;
}

/* ---- One value ---- */

static int dissolve_inspect(worker *w, span wkb, wkb_form *form, bool *is_polygonal) {
    scratch_mark mark = scratch_save(w);
    geo_figure f = {0};
    int rc = geo_parse(w, NULL, wkb, &f);
    *form = (wkb_form){.srid = f.facts.srid, .has_z = f.facts.has_z};
    *is_polygonal = rc == ARRAYDB_OK && f.path_count > 0;
    for (size_t i = 0; *is_polygonal && i < f.path_count; i++) {
        *is_polygonal = f.paths[i].kind >= GEO_PATH_SHELL;
    }
    scratch_restore(w, mark);
    return rc;
}

int dissolve_value(worker *w, span wkb, buffer *out) {
    wkb_form form;
    bool is_polygonal;
    int rc = dissolve_inspect(w, wkb, &form, &is_polygonal);
    if (rc != ARRAYDB_OK) return rc;
    if (!is_polygonal) return bridge_derive(w, BRIDGE_CHECKED_UNION, wkb, 0, out);
    buffer polygons = {0};
    buffer merged = {0};
    bridge b;
    rc = bridge_begin(w, &b);
    if (rc == ARRAYDB_OK) rc = dissolve_read(&b, wkb, false, &polygons);
    if (rc == ARRAYDB_OK) rc = dissolve_merge(&b, &polygons, &merged);
    if (rc == ARRAYDB_OK) rc = dissolve_write(&b, &merged, form, out);
    dissolve_clear(&b, &polygons);
    dissolve_clear(&b, &merged);
    bridge_end(&b);
    return rc;
}

#else

int dissolve_value(worker *w, span wkb, buffer *out) {
    (void)wkb, (void)out;
    return bridge_missing(w, "a union");
}

int dissolve_stream(worker *w, arena *a, const row_source *rows, row_stream **out) {
    (void)a, (void)rows, (void)out;
    return bridge_missing(w, "a union of polygons");
}

#endif
