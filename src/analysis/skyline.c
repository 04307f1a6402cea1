/* skyline.c: every direction is turned to the north-east, where the frontier is a staircase along
 * which x rises and y falls. */
#include "skyline.h"

#include "harvest.h"

#define SKYLINE_SLICE 4096

typedef struct skyline_result {
    frontier_rule rule;
    frontier stairs;
    int srid;
} skyline_result;

static int skyline_reduce(worker *w, frontier *f, size_t count) {
    (void)w;
    frontier_point *p = frontier_points(f);
    size_t first = count - 1;
    for (size_t i = first; i-- > 0;) {
        bool is_twin = p[i].xy[0] == p[first].xy[0] && p[i].xy[1] == p[first].xy[1];
        if (is_twin ? p[i].id != p[first].id : p[i].xy[1] > p[first].xy[1]) p[--first] = p[i];
    }
    f->count = count - first;
    memmove(p, p + first, f->count * sizeof *p);
    return ARRAYDB_OK;
}

static bool skyline_covers(const frontier *f, const geo_box *b) {
    const frontier_point *p = frontier_points(f);
    size_t low = 0;
    size_t high = f->count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (p[middle].xy[0] < b->xmax) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    if (low == f->count || p[low].xy[1] < b->ymax) return false;
    return p[low].xy[0] > b->xmax || p[low].xy[1] > b->ymax;
}

static double skyline_promise(const geo_box *b, const geo_box *extent) {
    double sum = b->xmax / (extent->xmax - extent->xmin) + b->ymax / (extent->ymax - extent->ymin);
    return isfinite(sum) ? sum : b->xmax + b->ymax;
}

static int skyline_add(worker *w, const void *context, size_t item, row_builder *out) {
    const skyline_result *r = context;
    const frontier_point *p = &frontier_points(&r->stairs)[item];
    row_add_ids(w, out, &p->id, NULL, 1);
    harvest_integer(w, out, 0, p->id);
    uint8_t point[GEO_POINT_SIZE_MAX];
    size_t size = geo_write_point(p->xy[0] * r->rule.signs[0], p->xy[1] * r->rule.signs[1], p->z,
                                  r->srid, point);
    row_add(w, out, 1, &(row_value){.bytes = {point, size}});
    return ARRAYDB_OK;
}

static void skyline_free(worker *w, void *object) {
    buffer_free(w, &((skyline_result *)object)->stairs.points);
}

int skyline_stream(worker *w, arena *a, const row_source *rows, bool is_north, bool is_east,
                   row_stream **out) {
    static const arraydb_column columns[] = {{"id", ARRAYDB_INT64}, {"geom", ARRAYDB_GEOMETRY}};
    skyline_result *r = arena_allocate(w, a, sizeof *r);
    int rc = r ? arena_defer(w, a, skyline_free, r) : ARRAYDB_NOMEM;
    if (rc != ARRAYDB_OK) return rc;
    r->rule = (frontier_rule){
        {is_east ? 1 : -1, is_north ? 1 : -1}, skyline_reduce, skyline_covers, skyline_promise};
    r->srid = rows->table.srid;
    rc = frontier_search(w, rows, &r->rule, &r->stairs);
    harvest_plan plan = {harvest_table(&rows->table, columns, BASE_COUNT(columns), ARRAYDB_POINT),
                         r->stairs.count, SKYLINE_SLICE, skyline_add, r};
    return rc == ARRAYDB_OK ? harvest_stream(w, a, &plan, out) : rc;
}
