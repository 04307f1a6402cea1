/* outline_label.c: runs of equal cells are joined into regions, row by row. Each region collects
 * its sides, and is complete when a row has none of it. It takes time for the runs, not for the
 * cells. */
#include "outline.h"

#define OUTLINE_NONE SIZE_MAX
#define OUTLINE_BUDGET_SHARE 16 /* for the sides of regions that are not complete */
#define OUTLINE_LINKS_PER_RUN 8 /* with fewer, putting them aside frees too little */

_Static_assert(sizeof(outline_side) == ASIDE_ITEM_SIZE, "sides can be put aside");

/* Regions and sides lie in buffers, and those that are free in lists. */
typedef struct outline_link {
    outline_side side;
    size_t next;
} outline_link;

typedef struct outline_region {
    size_t parent; /* itself unless it was joined to another; or the next free one */
    size_t first;  /* of its links, or OUTLINE_NONE */
    size_t last;
    uint64_t side_count;
    int32_t seen; /* the last row that had it, or that let go of it */
} outline_region;

typedef struct outline_run {
    double value;
    int32_t end;
    int32_t since[2]; /* the rows at which its western and eastern sides began */
    size_t region;    /* OUTLINE_NONE for nulls */
} outline_run;

static outline_region *outline_region_at(const outline_labels *o, size_t region) {
    return (outline_region *)o->regions.bytes + region;
}

static outline_link *outline_link_at(const outline_labels *o, size_t link) {
    return (outline_link *)o->links.bytes + link;
}

/* ---- Regions ---- */

static outline_region outline_bare_region(size_t parent, int32_t seen) {
    return (outline_region){parent, OUTLINE_NONE, OUTLINE_NONE, 0, seen};
}

static size_t outline_root(const outline_labels *o, size_t region) {
    for (outline_region *r; (r = outline_region_at(o, region))->parent != region;) {
        region = r->parent = outline_region_at(o, r->parent)->parent;
    }
    return region;
}

/* Returns OUTLINE_NONE if there is no memory. */
static size_t outline_new_region(worker *w, outline_labels *o) {
    size_t region = o->free_region;
    if (region != OUTLINE_NONE) {
        o->free_region = outline_region_at(o, region)->parent;
    } else if (buffer_extend(w, &o->regions, sizeof(outline_region))) {
        region = o->regions.size / sizeof(outline_region) - 1;
    } else {
        return OUTLINE_NONE;
    }
    *outline_region_at(o, region) = outline_bare_region(region, -1);
    return region;
}

static void outline_append(const outline_labels *o, outline_region *to, size_t first, size_t last) {
    if (first == OUTLINE_NONE) return;
    *(to->first == OUTLINE_NONE ? &to->first : &outline_link_at(o, to->last)->next) = first;
    to->last = last;
}

static void outline_add_link(worker *w, outline_labels *o, outline_region *to, outline_side item) {
    size_t link = o->free_link;
    if (link != OUTLINE_NONE) {
        o->free_link = outline_link_at(o, link)->next;
    } else if (buffer_extend(w, &o->links, sizeof(outline_link))) {
        link = o->links.size / sizeof(outline_link) - 1;
    } else {
        return;
    }
    o->link_count++;
    *outline_link_at(o, link) = (outline_link){item, OUTLINE_NONE};
    outline_append(o, to, link, link);
}

static void outline_add_side(worker *w, outline_labels *o, size_t region, outline_side side) {
    if (region == OUTLINE_NONE) return;
    outline_region *to = outline_region_at(o, outline_root(o, region));
    to->side_count++;
    outline_add_link(w, o, to, side);
}

static void outline_join(const outline_labels *o, size_t kept, size_t joined) {
    kept = outline_root(o, kept);
    joined = outline_root(o, joined);
    if (kept == joined) return;
    outline_region *to = outline_region_at(o, kept);
    outline_region *from = outline_region_at(o, joined);
    outline_append(o, to, from->first, from->last);
    to->side_count += from->side_count;
    *from = outline_bare_region(kept, from->seen);
}

/* Moves the links of a region that has some to the end of the items, and returns their count. */
static size_t outline_unlink(worker *w, outline_labels *o, outline_region *r) {
    size_t count = 0;
    for (size_t link = r->first; link != OUTLINE_NONE; link = outline_link_at(o, link)->next) {
        buffer_append(w, &o->items, &outline_link_at(o, link)->side, sizeof(outline_side));
        count++;
    }
    outline_link_at(o, r->last)->next = o->free_link;
    o->free_link = r->first;
    o->link_count -= count;
    r->first = r->last = OUTLINE_NONE;
    return count;
}

/* Frees a region that the row at hand does not name. If it has sides, it is a complete shape. */
static void outline_release(worker *w, outline_labels *o, const outline_run *run) {
    outline_region *r = run->region == OUTLINE_NONE ? NULL : outline_region_at(o, run->region);
    if (!r || r->seen == o->row) return;
    if (r->first != OUTLINE_NONE) {
        outline_shape shape = {run->value, o->items.size / sizeof(outline_side), 0, r->side_count};
        shape.item_count = outline_unlink(w, o, r);
        o->side_count += shape.side_count;
        buffer_append(w, &o->shapes, &shape, sizeof shape);
    }
    *r = outline_bare_region(o->free_region, o->row);
    o->free_region = run->region;
}

/* Leaves each region that is not complete with one link. */
static int outline_make_room(worker *w, outline_labels *o) {
    size_t start = o->items.size;
    int rc = ARRAYDB_OK;
    for (const outline_run *run = o->above; rc == ARRAYDB_OK && run < o->above + o->above_count;
         run++) {
        outline_region *r = run->region == OUTLINE_NONE ? NULL : outline_region_at(o, run->region);
        if (!r || r->first == r->last) continue;
        size_t count = outline_unlink(w, o, r);
        outline_side token;
        rc = buffer_status(&o->items);
        if (rc == ARRAYDB_OK) rc = aside_put(w, &o->aside, o->items.bytes + start, count, &token);
        if (rc == ARRAYDB_OK) outline_add_link(w, o, r, token);
        o->items.size = start;
    }
    return rc;
}

/* ---- Rows ---- */

/* Equal runs that meet are one region, and a side that they have in line goes on. */
static void outline_join_runs(outline_labels *o) {
    outline_run *above = o->above;
    outline_run *below = o->below;
    bool start_together = true;
    for (int32_t end = 0; end < o->width;) {
        end = BASE_MIN(above->end, below->end);
        const bool in_line[] = {start_together, above->end == below->end};
        if (above->value == below->value) {
            if (below->region == OUTLINE_NONE) below->region = above->region;
            outline_join(o, below->region, above->region);
            for (int side = 0; side < 2; side++) {
                if (!in_line[side]) continue;
                below->since[side] = above->since[side];
                above->since[side] = o->row;
            }
        }
        start_together = in_line[1];
        above += above->end == end;
        below += below->end == end;
    }
}

/* Adds the sides between runs that differ. */
static void outline_part_runs(worker *w, outline_labels *o) {
    const outline_run *above = o->above;
    const outline_run *below = o->below;
    for (int32_t start = 0, y = o->row; start < o->width;) {
        int32_t end = BASE_MIN(above->end, below->end);
        if (above->value != below->value) {
            outline_add_side(w, o, below->region, (outline_side){{start, y}, {end, y}});
            outline_add_side(w, o, above->region, (outline_side){{end, y}, {start, y}});
        }
        above += above->end == end;
        below += below->end == end;
        start = end;
    }
}

/* Adds the upright sides that end at this row. */
static void outline_end_sides(worker *w, outline_labels *o) {
    int32_t y = o->row;
    int32_t start = 0;
    for (const outline_run *run = o->above; run < o->above + o->above_count; start = run++->end) {
        if (run->since[0] < y)
            outline_add_side(w, o, run->region, (outline_side){{start, y}, {start, run->since[0]}});
        if (run->since[1] < y)
            outline_add_side(w, o, run->region,
                             (outline_side){{run->end, run->since[1]}, {run->end, y}});
    }
}

int outline_label_row(worker *w, outline_labels *o, const double *cells, const int32_t *ends) {
    int32_t y = o->row;
    size_t count = 0;
    for (int32_t start = 0; start < o->width; start = ends[count++]) {
        o->below[count] =
            (outline_run){cells ? cells[start] : NAN, ends[count], {y, y}, OUTLINE_NONE};
    }
    outline_join_runs(o);
    for (outline_run *run = o->below; run < o->below + count; run++) {
        if (isnan(run->value)) continue;
        run->region =
            run->region == OUTLINE_NONE ? outline_new_region(w, o) : outline_root(o, run->region);
        if (run->region == OUTLINE_NONE) return ARRAYDB_NOMEM;
        outline_region_at(o, run->region)->seen = y;
    }
    outline_part_runs(w, o);
    outline_end_sides(w, o);
    for (size_t i = 0; i < o->above_count; i++) {
        outline_release(w, o, &o->above[i]);
    }
    outline_run *spare = o->above;
    o->above = o->below;
    o->below = spare;
    o->above_count = count;
    o->row++;
    if (o->links.failed || o->shapes.failed || o->items.failed) return ARRAYDB_NOMEM;
    size_t room = w->runtime->budget / OUTLINE_BUDGET_SHARE / sizeof(outline_link);
    bool is_full = o->link_count > BASE_MAX(room, OUTLINE_LINKS_PER_RUN * count);
    return is_full ? outline_make_room(w, o) : ARRAYDB_OK;
}

static void outline_free_labels(worker *w, void *object) {
    outline_labels *o = object;
    buffer *buffers[] = {&o->regions, &o->links, &o->shapes, &o->items};
    for (size_t i = 0; i < BASE_COUNT(buffers); i++) {
        buffer_free(w, buffers[i]);
    }
    aside_free(w, &o->aside);
}

int outline_start_labels(worker *w, arena *a, int32_t width, outline_labels *out) {
    outline_run *runs = arena_allocate(w, a, 2 * (size_t)width * sizeof *runs);
    if (!runs) return ARRAYDB_NOMEM;
    runs[0] = (outline_run){NAN, width, {0, 0}, OUTLINE_NONE};
    *out = (outline_labels){.width = width,
                            .above = runs,
                            .below = runs + width,
                            .free_region = OUTLINE_NONE,
                            .free_link = OUTLINE_NONE};
    return arena_defer(w, a, outline_free_labels, out);
}
