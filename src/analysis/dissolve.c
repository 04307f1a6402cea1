/* dissolve.c: merges stretches of the curve, and then their unions, a few neighbours at a time.
 * A polygon that is far from the other unions passes a merge untouched. */
#include "dissolve.h"

#include "../base/pool.h"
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
} dissolve_job;

/* ---- Rows ---- */

/* Reads a shell and the holes after it. */
static int dissolve_read_polygon(bridge *b, const geo_path *paths, size_t count, buffer *out) {
    buffer rings = {0};
    int rc = ARRAYDB_OK;
    for (size_t i = 0; i < count && rc == ARRAYDB_OK; i++) {
        GEOSCoordSequence *points = GEOSCoordSeq_copyFromBuffer_r(
            b->geos, paths[i].xy, (unsigned)paths[i].count, false, false);
        rc = dissolve_append(b, &rings,
                             points ? GEOSGeom_createLinearRing_r(b->geos, points) : NULL);
    }
    if (rc == ARRAYDB_OK) {
        GEOSGeometry **own = dissolve_items(&rings);
        rings.size = 0;
        rc = dissolve_append(
            b, out, GEOSGeom_createPolygon_r(b->geos, own[0], own + 1, (unsigned)count - 1));
    }
    dissolve_clear(b, &rings);
    return rc == ARRAYDB_OK ? bridge_require_valid(b, dissolve_items(out)[dissolve_count(out) - 1])
                            : rc;
}

static int dissolve_read_row(bridge *b, span wkb, buffer *out) {
    scratch_mark mark = scratch_save(b->w);
    geo_figure f;
    int rc = geo_parse(b->w, NULL, wkb, &f);
    for (size_t first = 0, end = 1; rc == ARRAYDB_OK && first < f.path_count; first = end++) {
        while (end < f.path_count && f.paths[end].kind == GEO_PATH_HOLE) {
            end++;
        }
        rc = f.paths[first].kind == GEO_PATH_SHELL
                 ? dissolve_read_polygon(b, &f.paths[first], end - first, out)
                 : worker_fail(b->w, ARRAYDB_ERROR,
                               "polygon_union() takes polygons, not a %s; ST_Union takes any shape",
                               geo_shape_name(f.facts.shape));
    }
    scratch_restore(b->w, mark);
    return rc;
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
        if (!value.is_null) rc = dissolve_read_row(b, value.bytes, out);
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
        dissolve_job wave = {all.rows, all.blocks + first / DISSOLVE_STRETCHES, all.parts + first,
                             BASE_MIN(all.stride, all.count - first), 1};
        rc = pool_run(w, wave.count, dissolve_stretch_task, &wave);
        if (rc == ARRAYDB_OK) rc = dissolve_reduce(w, wave);
        if (rc == ARRAYDB_OK) rc = worker_report_progress(w, (double)first / (double)all.count);
    }
    return rc == ARRAYDB_OK ? dissolve_reduce(w, all) : rc;
}

static int dissolve_write(bridge *b, buffer *polygons, int srid, buffer *out) {
    size_t count = dissolve_count(polygons);
    if (count < 2)
        return count ? bridge_write(b, dissolve_items(polygons)[0], srid, out) : ARRAYDB_OK;
    GEOSGeometry *all;
    int rc = dissolve_collect(b, polygons, GEOS_MULTIPOLYGON, &all);
    if (rc == ARRAYDB_OK) rc = bridge_write(b, all, srid, out);
    bridge_free(b, all);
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
    dissolve_job job = {rows, (const row_node *)blocks.bytes, NULL,
                        blocks.size / sizeof(row_node) * DISSOLVE_STRETCHES,
                        (size_t)DISSOLVE_WAVE * DISSOLVE_STRETCHES};
    if (rc == ARRAYDB_OK) {
        job.parts = arena_allocate(w, a, (job.count + 1) * sizeof *job.parts);
        rc = job.parts ? dissolve_blocks(w, job) : ARRAYDB_NOMEM;
    }
    if (rc == ARRAYDB_OK) rc = dissolve_write(&b, job.parts, rows->table.srid, &wkb);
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

#else

int dissolve_stream(worker *w, arena *a, const row_source *rows, row_stream **out) {
    (void)a, (void)rows, (void)out;
    return bridge_missing(w, "a union of polygons");
}

#endif
