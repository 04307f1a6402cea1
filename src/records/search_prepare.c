/* search_prepare.c: turns a condition into a check, and into a cheaper one where there is one. */
#include "search_check.h"

/* Only the rows near its edges are tested, so the index is for this share of those in its box. */
#define SEARCH_TESTED_SHARE 8

int search_index_operand(worker *w, arena *a, const row_source *rows, span geometry,
                         const geo_index **out, geo_metric *metric) {
    geo_figure *figure = arena_allocate(w, a, sizeof *figure);
    geometry.bytes = arena_copy(w, a, geometry.bytes, geometry.size);
    if (!figure || !geometry.bytes) return ARRAYDB_NOMEM;
    int srid = 0;
    int rc = geo_parse(w, a, geometry, figure);
    if (rc == ARRAYDB_OK) rc = geo_common_srid(w, rows->table.srid, figure->facts.srid, &srid);
    row_node all;
    if (rc == ARRAYDB_OK) rc = search_survey(w, rows, &all);
    if (rc != ARRAYDB_OK) return rc;
    *metric = geo_metric_of(srid);
    uint64_t tests = search_expected_rows(&all, &figure->facts.box) / SEARCH_TESTED_SHARE + 1;
    return geo_index_new(w, a, figure, tests, out);
}

/* ---- Windows ---- */

static void search_prepare_window(search_check *c) {
    geo_box b = c->condition.box;
    c->has_area = true;
    if (!(b.ymin <= b.ymax)) return;
    if (b.xmin <= b.xmax) c->area = (search_area){1, {b}};
    if (b.xmin > b.xmax) {
        c->area = (search_area){
            2, {{b.xmin, b.ymin, INFINITY, b.ymax}, {-INFINITY, b.ymin, b.xmax, b.ymax}}};
    }
}

/* Whether a figure is a rectangle, or two that lie apart. */
static bool search_figure_is_area(const geo_figure *f, search_area *out) {
    if (f->path_count < 1 || f->path_count > 2) return false;
    out->count = (int)f->path_count;
    for (int i = 0; i < out->count; i++) {
        if (!geo_path_is_rectangle(&f->paths[i], &out->boxes[i])) return false;
    }
    return out->count == 1 || !geo_box_meets(&out->boxes[0], &out->boxes[1]);
}

static geo_box search_box_interior(geo_box b) {
    return (geo_box){nextafter(b.xmin, INFINITY), nextafter(b.ymin, INFINITY),
                     nextafter(b.xmax, -INFINITY), nextafter(b.ymax, -INFINITY)};
}

/* Makes a window of a relation to rectangles, if that means the same. It needs no index. */
static int search_try_window(worker *w, const row_source *rows, search_check *c) {
    relation_kind kind = c->condition.relation;
    bool suits_points = kind == RELATION_WITHIN || kind == RELATION_COVERED_BY;
    if (kind != RELATION_INTERSECTS && !(suits_points && rows->table.shape == ARRAYDB_POINT)) {
        return ARRAYDB_OK;
    }
    scratch_mark mark = scratch_save(w);
    geo_figure figure;
    int srid;
    int rc = geo_parse(w, NULL, c->condition.bytes, &figure);
    if (rc == ARRAYDB_OK) rc = geo_common_srid(w, rows->table.srid, figure.facts.srid, &srid);
    if (rc == ARRAYDB_OK && search_figure_is_area(&figure, &c->area)) {
        c->condition.test = SEARCH_WINDOW;
        c->has_area = true;
        for (int i = 0; kind == RELATION_WITHIN && i < c->area.count; i++) {
            c->area.boxes[i] = search_box_interior(c->area.boxes[i]);
        }
    }
    scratch_restore(w, mark);
    return rc;
}

/* ---- Relations and distances ---- */

static int search_prepare_relation(worker *w, arena *a, const row_source *rows, search_check *c) {
    int rc = search_try_window(w, rows, c);
    if (rc != ARRAYDB_OK || c->condition.test == SEARCH_WINDOW) return rc;
    rc = search_index_operand(w, a, rows, c->condition.bytes, &c->index, &c->metric);
    if (rc != ARRAYDB_OK) return rc;
    const geo_box *box = &geo_index_figure(c->index)->facts.box;
    relation_kind kind = c->condition.relation;
    c->takes_empty =
        kind == RELATION_DISJOINT || (kind == RELATION_EQUALS && geo_box_is_empty(box));
    c->has_area = kind != RELATION_DISJOINT;
    c->area = (search_area){!geo_box_is_empty(box), {*box}};
    return ARRAYDB_OK;
}

static int search_prepare_distance(worker *w, arena *a, const row_source *rows, search_check *c) {
    int rc = search_index_operand(w, a, rows, c->condition.bytes, &c->index, &c->metric);
    if (rc != ARRAYDB_OK) return rc;
    c->has_area = true;
    c->area = search_area_around(c->metric, &geo_index_figure(c->index)->facts.box,
                                 c->condition.distance);
    return ARRAYDB_OK;
}

/* ---- Columns ---- */

static int search_prepare_ids(worker *w, arena *a, search_check *c) {
    search_condition *set = &c->condition;
    if (set->id_bits) {
        size_t size = (size_t)((set->high.u - set->low.u) / 64 + 1) * sizeof *set->id_bits;
        set->id_bits = arena_copy(w, a, set->id_bits, size);
        return set->id_bits ? ARRAYDB_OK : ARRAYDB_NOMEM;
    }
    set->low.i = set->id_count ? set->ids[0] : 0;
    set->high.i = set->id_count ? set->ids[set->id_count - 1] : -1;
    uint64_t words = (set->high.u - set->low.u) / 64 + 1;
    if (words > set->id_count) {
        set->ids = arena_copy(w, a, set->ids, set->id_count * sizeof *set->ids);
        return set->ids ? ARRAYDB_OK : ARRAYDB_NOMEM;
    }
    uint64_t *bits = arena_allocate(w, a, words * sizeof *bits);
    if (!bits) return ARRAYDB_NOMEM;
    for (size_t i = 0; i < set->id_count; i++) {
        uint64_t position = (uint64_t)set->ids[i] - set->low.u;
        bits[position / 64] |= search_bit(position % 64);
    }
    set->id_bits = bits;
    set->ids = NULL;
    return ARRAYDB_OK;
}

int search_check_prepare(worker *w, arena *a, const row_source *rows,
                         const search_condition *condition, search_check *out) {
    *out = (search_check){.condition = *condition};
    search_condition *own = &out->condition;
    if (search_check_is_spatial(out)) own->column = rows->geometry;
    if (own->test == SEARCH_IDS) own->column = ROW_IDS;
    assert(own->column >= ROW_IDS && own->column < rows->table.column_count);
    out->type = own->column == ROW_IDS ? ARRAYDB_INT64 : rows->table.columns[own->column].type;
    switch (own->test) {
    case SEARCH_BYTES:
        own->bytes.bytes = arena_copy(w, a, own->bytes.bytes, own->bytes.size);
        return own->bytes.bytes ? ARRAYDB_OK : ARRAYDB_NOMEM;
    case SEARCH_WINDOW:
        search_prepare_window(out);
        return ARRAYDB_OK;
    case SEARCH_RELATION:
        return search_prepare_relation(w, a, rows, out);
    case SEARCH_DISTANCE:
        return search_prepare_distance(w, a, rows, out);
    case SEARCH_IDS:
        return search_prepare_ids(w, a, out);
    default:
        return ARRAYDB_OK;
    }
}
