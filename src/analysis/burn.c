/* burn.c: each box of cells is painted by the rows that reach it. */
#include "burn.h"

#include "footprint.h"

#define BURN_TILE_SIDE 256
#define BURN_WORD 64

/* Few rows may each reach many tiles, so their footprints are kept. */
#define BURN_MOST_KEPT 4096
#define BURN_BUDGET_SHARE 8

typedef struct burn_row {
    footprint footprint;
    number value;
    bool is_null;
} burn_row;

typedef struct burn {
    source base;
    const row_source *rows;
    placing placing;
    geo_box reach;
    int column;
    bool keeps_rows;
    buffer kept; /* burn_row */
    arena footprints;
} burn;

/* One read. */
typedef struct burn_canvas {
    footprint_browser base;
    placing_window window;
    geo_box bounds;
    int64_t *ids;
    number *values; /* NULL if they are the ids */
    uint8_t *nulls;
    uint64_t *crossings; /* for each row, a bit at each cell that starts or ends a polygon's span */
    size_t words;        /* of one row there */
    const burn_row *row; /* that is being painted */
} burn_canvas;

static void burn_paint(const burn_canvas *c, int32_t y, int32_t x0, int32_t x1) {
    const placing_window *v = &c->window;
    if (y < v->y0 || y > v->y1) return;
    x0 = BASE_MAX(x0, v->x0);
    x1 = BASE_MIN(x1, v->x1);
    const burn_row row = *c->row;
    ptrdiff_t stride = v->x_stride;
    ptrdiff_t at = x0 <= x1 ? placing_offset(v, x0, y) : 0;
    for (int32_t x = x0; x <= x1; x++, at += stride) {
        if (c->ids[at] > row.footprint.id) continue;
        c->ids[at] = row.footprint.id;
        c->nulls[at] = row.is_null;
        if (c->values) c->values[at] = row.value;
    }
}

/* ---- Lines ---- */

static void burn_line_edge(const burn_canvas *c, const double *low, const double *high) {
    const placing *p = c->base.placing;
    int32_t first = ruler_cell(&p->y, low[1]);
    int32_t last = ruler_cell(&p->y, high[1]);
    for (int32_t y = BASE_MAX(first, c->window.y0); y <= last && y <= c->window.y1; y++) {
        double from = y == first ? low[0] : footprint_x_at(low, high, ruler_edge(&p->y, y));
        double to = y == last ? high[0] : footprint_x_at(low, high, ruler_edge(&p->y, y + 1));
        int32_t x0 = ruler_cell(&p->x, BASE_MIN(from, to));
        int32_t x1 = ruler_cell(&p->x, BASE_MAX(from, to));
        /* The point at which it leaves a row belongs to the next. */
        bool leaves = y < last && y < p->y.count - 1;
        if (leaves && to < from && to >= p->x.greatest) continue;
        if (leaves && to > from && x1 > x0 && x1 < p->x.count)
            x1 -= to <= ruler_edge(&p->x, x1) + p->x.slack * p->x.step;
        burn_paint(c, y, x0, x1);
    }
}

/* ---- Polygons ---- */

/* The first position whose centre is not below x. */
static int32_t burn_first_centre(const ruler *r, double x) {
    int32_t below = ruler_find_centre(r, x);
    return below >= 0 && ruler_centre(r, below) == x ? below : below + 1;
}

/* Marks the first cell of a row whose centre is not west of an edge. */
static void burn_cross(const burn_canvas *c, const double *low, const double *high, int32_t y) {
    const placing *p = c->base.placing;
    const placing_window *v = &c->window;
    double centre[2] = {0, ruler_centre(&p->y, y)};
    double estimate = footprint_x_at(low, high, centre[1]);
    /* Only the centre of the cell that it crosses can be too near to tell without exact signs. */
    int32_t x = estimate < c->bounds.xmin ? v->x0 - 1 : ruler_find(&p->x, estimate);
    if (x > v->x1) return;
    if (x >= v->x0) {
        centre[0] = ruler_centre(&p->x, x);
        int side = geo_orientation(low, high, centre);
        if (side == 0) burn_paint(c, y, x, x);
        x += side > 0;
    }
    if (centre[1] == high[1]) return;
    size_t bit = x < v->x0 ? 0 : (size_t)(x - v->x0);
    c->crossings[(size_t)(y - v->y0) * c->words + bit / BURN_WORD] ^= UINT64_C(1)
                                                                      << bit % BURN_WORD;
}

static void burn_ring_edge(const burn_canvas *c, const double *low, const double *high) {
    const placing *p = c->base.placing;
    int32_t y = burn_first_centre(&p->y, low[1]);
    for (y = BASE_MAX(y, c->window.y0); y <= c->window.y1; y++) {
        if (ruler_centre(&p->y, y) > high[1]) return;
        if (low[1] < high[1]) {
            burn_cross(c, low, high, y);
        } else {
            burn_paint(c, y, burn_first_centre(&p->x, BASE_MIN(low[0], high[0])),
                       ruler_find_centre(&p->x, BASE_MAX(low[0], high[0])));
        }
    }
}

/* Paints between the marks of a row, and clears them. */
static void burn_fill_row(const burn_canvas *c, int32_t y) {
    const placing_window *v = &c->window;
    uint64_t *words = c->crossings + (size_t)(y - v->y0) * c->words;
    int32_t start = -1;
    for (size_t i = 0; i < c->words; i++) {
        for (; words[i]; words[i] &= words[i] - 1) {
            int32_t x = v->x0 + (int32_t)(i * BURN_WORD) + __builtin_ctzll(words[i]);
            if (start >= 0) burn_paint(c, y, start, x - 1);
            start = start >= 0 ? -1 : x;
        }
    }
    if (start >= 0) burn_paint(c, y, start, v->x1);
}

/* ---- Rows ---- */

static void burn_stretch(const burn_canvas *c, geo_path_kind kind, const footprint_stretch *s) {
    bool is_ring = kind == GEO_PATH_SHELL;
    geo_box wanted = c->bounds;
    if (is_ring) wanted.xmin = -INFINITY;
    if (!geo_box_meets(&s->box, &wanted)) return;
    if (kind == GEO_PATH_POINT) burn_line_edge(c, s->xy, s->xy);
    for (const double *a = s->xy; a + 2 < s->xy + 2 * s->count; a += 2) {
        bool rises = a[1] <= a[3];
        (is_ring ? burn_ring_edge : burn_line_edge)(c, rises ? a : a + 2, rises ? a + 2 : a);
    }
}

static void burn_footprint(burn_canvas *c, const burn_row *row) {
    const footprint *f = &row->footprint;
    const ruler *rows = &c->base.placing->y;
    c->row = row;
    if (!geo_box_meets(&f->box, &c->bounds)) return;
    for (const footprint_part *part = f->parts; part < f->parts + f->part_count; part++) {
        if (!geo_box_meets(&part->box, &c->bounds)) continue;
        for (size_t i = 0; i < part->stretch_count; i++) {
            burn_stretch(c, part->kind, &part->stretches[i]);
        }
        if (part->kind != GEO_PATH_SHELL) continue;
        int32_t south = ruler_find(rows, part->box.ymin);
        int32_t north = ruler_find(rows, part->box.ymax);
        for (int32_t y = BASE_MAX(south, c->window.y0); y <= north && y <= c->window.y1; y++) {
            burn_fill_row(c, y);
        }
    }
}

static int burn_take(worker *w, footprint_browser *b, const footprint *f, const row_value *value) {
    (void)w;
    burn_footprint((burn_canvas *)b, &(burn_row){*f, value->number, value->is_null});
    return ARRAYDB_OK;
}

/* ---- The source ---- */

static int burn_start(worker *w, const burn *s, const box *b, cell_buffer *out, burn_canvas *c) {
    size_t count = (size_t)box_cells(b);
    c->window = placing_window_of(&s->placing, b);
    c->bounds = placing_window_bounds(&s->placing, &c->window);
    c->words = (size_t)(c->window.x1 - c->window.x0 + 1) / BURN_WORD + 1;
    size_t marks = (size_t)(c->window.y1 - c->window.y0 + 1) * c->words * sizeof *c->crossings;
    c->crossings = scratch_allocate(w, marks);
    c->nulls = out->nulls ? out->nulls : scratch_allocate(w, count);
    c->ids = out->values;
    if (s->column >= 0) {
        c->ids = scratch_allocate(w, size_multiply(count, sizeof *c->ids));
        c->values = scratch_allocate(w, size_multiply(count, sizeof *c->values));
        if (!c->values) return ARRAYDB_NOMEM;
    }
    if (!c->crossings || !c->nulls || !c->ids) return ARRAYDB_NOMEM;
    memset(c->crossings, 0, marks);
    memset(c->nulls, 1, count);
    for (size_t i = 0; i < count; i++) {
        c->ids[i] = INT64_MIN;
    }
    return ARRAYDB_OK;
}

static void burn_finish(const burn_canvas *c, arraydb_type type, size_t count, cell_buffer *out) {
    out->has_nulls = !type_is_float(type) && memchr(c->nulls, 1, count);
    number null = type_is_float(type) ? (number){.f = NAN} : (number){0};
    for (size_t i = 0; c->values && i < count; i++) {
        number_store(type, c->nulls[i] ? null : c->values[i],
                     (uint8_t *)out->values + i * type_size(type));
    }
}

static int burn_read(worker *w, const source *base, const box *b, cell_buffer *out) {
    const burn *s = (const burn *)base;
    geo_box nearby = GEO_NO_BOX;
    burn_canvas c = {.base = footprint_browser_of(s->rows, &s->placing, &s->reach, &nearby)};
    c.base.column = s->column;
    c.base.take = burn_take;
    scratch_mark mark = scratch_save(w);
    int rc = burn_start(w, s, b, out, &c);
    if (rc == ARRAYDB_OK && !s->keeps_rows) rc = placing_reach(w, &s->placing, b, &nearby);
    if (rc == ARRAYDB_OK && !s->keeps_rows) rc = browse_rows(w, &c.base.base);
    for (size_t i = 0; rc == ARRAYDB_OK && i < s->kept.size / sizeof(burn_row); i++) {
        burn_footprint(&c, (const burn_row *)s->kept.bytes + i);
    }
    if (rc == ARRAYDB_OK) burn_finish(&c, base->type, (size_t)box_cells(b), out);
    scratch_restore(w, mark);
    return rc;
}

static int burn_narrow(worker *w, const source *base, box *b, bool *occupied) {
    (void)w;
    const burn *s = (const burn *)base;
    placing_window window = placing_window_of(&s->placing, b);
    geo_box bounds = placing_window_bounds(&s->placing, &window);
    *occupied = !s->keeps_rows;
    for (size_t i = 0; !*occupied && i < s->kept.size / sizeof(burn_row); i++) {
        *occupied = geo_box_meets(&((const burn_row *)s->kept.bytes)[i].footprint.box, &bounds);
    }
    return ARRAYDB_OK;
}

typedef struct burn_keeper {
    footprint_browser base;
    burn *source;
    size_t size;
} burn_keeper;

static int burn_keep(worker *w, footprint_browser *b, const footprint *f, const row_value *value) {
    burn_keeper *k = (burn_keeper *)b;
    buffer *kept = &k->source->kept;
    k->size += f->size;
    if (kept->size == BURN_MOST_KEPT * sizeof(burn_row)) return ARRAYDB_DONE;
    if (k->size > w->runtime->budget / BURN_BUDGET_SHARE) return ARRAYDB_DONE;
    buffer_append(w, kept, &(burn_row){*f, value->number, value->is_null}, sizeof(burn_row));
    return buffer_status(kept);
}

static void burn_forget(worker *w, void *object) {
    burn *s = object;
    buffer_free(w, &s->kept);
    arena_free(w, &s->footprints);
}

int burn_source(worker *w, arena *a, const row_source *rows, const placing *p, int column,
                const source **out) {
    static const source_methods methods = {.read = burn_read, .narrow = burn_narrow};
    assert(p->domain.rank == 2);
    burn *s = arena_allocate(w, a, sizeof *s);
    if (!s) return ARRAYDB_NOMEM;
    arraydb_type type = column < 0 ? ARRAYDB_INT64 : rows->table.columns[column].type;
    *s = (burn){.base = {&methods, type, p->domain, {.step = {BURN_TILE_SIDE, BURN_TILE_SIDE}}},
                .rows = rows,
                .placing = *p,
                .column = column};
    *out = &s->base;
    int rc = arena_defer(w, a, burn_forget, s);
    if (rc == ARRAYDB_OK) rc = placing_reach(w, p, &p->domain, &s->reach);
    if (rc != ARRAYDB_OK) return rc;
    burn_keeper k = {footprint_browser_of(rows, &s->placing, &s->reach, &s->reach), s, 0};
    k.base.arena = &s->footprints;
    k.base.column = column;
    k.base.take = burn_keep;
    rc = browse_rows(w, &k.base.base);
    s->keeps_rows = rc == ARRAYDB_OK;
    if (rc != ARRAYDB_DONE) return rc;
    burn_forget(w, s);
    return ARRAYDB_OK;
}

/* ---- Bounds ---- */

typedef struct burn_measurer {
    footprint_browser base;
    geo_box found;
    bool is_areal;
} burn_measurer;

static int burn_measure(worker *w, footprint_browser *b, const footprint *f,
                        const row_value *value) {
    (void)w;
    (void)value;
    burn_measurer *m = (burn_measurer *)b;
    geo_box_extend(&m->found, &f->box);
    for (size_t i = 0; i < f->part_count; i++) {
        m->is_areal &= f->parts[i].kind == GEO_PATH_SHELL;
    }
    return ARRAYDB_OK;
}

/* An area that ends on the edge between two cells cannot take the upper one. */
static bool burn_range(const ruler *r, double least, double greatest, bool is_areal, int32_t *first,
                       int32_t *last) {
    *first = ruler_cell(r, least);
    *last = ruler_cell(r, greatest);
    if (is_areal && *last > *first && greatest <= ruler_edge(r, *last)) --*last;
    *first = BASE_MAX(*first, 0);
    *last = BASE_MIN(*last, r->count - 1);
    return *first <= *last;
}

int burn_bounds(worker *w, const source *base, box *out) {
    const burn *s = (const burn *)base;
    const placing *p = &s->placing;
    burn_measurer m = {footprint_browser_of(s->rows, p, &s->reach, &s->reach), GEO_NO_BOX, true};
    m.base.take = burn_measure;
    int rc = browse_rows(w, &m.base.base);
    placing_window v;
    *out = (box){2, {0, 0}, {-1, -1}};
    if (burn_range(&p->x, m.found.xmin, m.found.xmax, m.is_areal, &v.x0, &v.x1) &&
        burn_range(&p->y, m.found.ymin, m.found.ymax, m.is_areal, &v.y0, &v.y1)) {
        *out = placing_box(p, &v);
    }
    return rc;
}
