/* mesh.c: inserts each site by replacing the triangles whose circles hold it (Bowyer and Watson,
 * 1981). Sites go in as ever larger random samples, which keeps those few, and each sample in the
 * order of the list, which keeps the walk to the next site short.
 *
 * The list is cut into parts, whose size does not depend on the threads. A large sample goes into
 * all parts at once, and then the sites that were left over go in on one thread.
 *
 * M4. A part changes only triangles whose corners are all its own. Their neighbours are its own or
 *     nobody's, and of those it reads only corners, and sets only the twins of its own edges. */
#include "mesh.h"

#include "../base/pool.h"
#include "../geo/orientation.h"

#define MESH_ROUNDS 10
#define MESH_ROUND_BITS 3 /* a sample is 8 times the size of the one before */
#define MESH_CHECK_INTERVAL 4096
#define MESH_MOST_PARTS 32
#define MESH_LEAST_PART 8192 /* sites of a sample; in a smaller one too many lie at its border */
#define MESH_NONE UINT32_MAX /* as a triangle, or as `outgoing` of a site that is still to come */

typedef struct mesh_builder {
    mesh *m;
    int round;
    bool is_part;   /* or else it may change all triangles */
    uint32_t first; /* of its sites */
    uint32_t count;
    uint32_t last; /* a triangle near the next site, which it may change */
    /* These have room for `capacity` each. */
    uint32_t *pending; /* half-edges of the cavity that may be on its rim */
    uint32_t *cavity;  /* triangles */
    mesh_edge *rim;
    size_t capacity;
} mesh_builder;

static inline const double *mesh_start_of(const mesh *m, uint32_t edge) {
    return m->sites[m->edges[edge].from].xy;
}

static bool mesh_is_same_place(const double a[2], const double b[2]) {
    return a[0] == b[0] && a[1] == b[1];
}

static bool mesh_may_change(const mesh_builder *b, uint32_t triangle) {
    const mesh_edge *e = &b->m->edges[3 * (size_t)triangle];
    return !b->is_part || (e[0].from - b->first < b->count && e[1].from - b->first < b->count &&
                           e[2].from - b->first < b->count);
}

/* The half-edge of an outer triangle that lies on the hull. */
static uint32_t mesh_hull_edge(const mesh *m, uint32_t triangle) {
    uint32_t edge = 3 * triangle;
    while (m->edges[edge].from != MESH_BEYOND) {
        edge++;
    }
    return mesh_next(edge);
}

/* The circle of an outer triangle is the half-plane beyond its edge, with the inside of that. */
static bool mesh_circle_holds(const mesh *m, uint32_t triangle, const double p[2]) {
    uint32_t edge = 3 * triangle;
    if (!mesh_is_outer(m, triangle)) {
        return orientation_in_circle(mesh_start_of(m, edge), mesh_start_of(m, edge + 1),
                                     mesh_start_of(m, edge + 2), p) > 0;
    }
    edge = mesh_hull_edge(m, triangle);
    const double *a = mesh_start_of(m, edge);
    const double *b = mesh_start_of(m, mesh_next(edge));
    int side = geo_orientation(a, b, p);
    geo_box box = geo_box_of(a, b);
    return side > 0 || (side == 0 && geo_box_holds(&box, &(geo_box){p[0], p[1], p[0], p[1]}));
}

/* Walks to a triangle that has the point inside or on it, or to an outer one that faces it. It
 * stops at one that it may not change. */
static uint32_t mesh_locate(const mesh_builder *b, const double p[2]) {
    const mesh *m = b->m;
    uint32_t triangle = b->last;
    if (mesh_is_outer(m, triangle)) triangle = m->edges[mesh_hull_edge(m, triangle)].twin / 3;
    uint32_t edge = 3 * triangle;
    for (int untried = 3; untried > 0; untried--, edge = mesh_next(edge)) {
        if (geo_orientation(mesh_start_of(m, edge), mesh_start_of(m, mesh_next(edge)), p) >= 0)
            continue;
        edge = m->edges[edge].twin;
        if (b->is_part ? !mesh_may_change(b, edge / 3) : mesh_is_outer(m, edge / 3)) break;
        untried = 3;
    }
    return edge / 3;
}

static int mesh_grow(worker *w, mesh_builder *b) {
    size_t capacity = BASE_MAX(2 * b->capacity, 64);
    uint32_t *lists = scratch_allocate(w, 2 * (uint64_t)capacity * sizeof *lists);
    mesh_edge *rim = scratch_allocate(w, (uint64_t)capacity * sizeof *rim);
    if (!lists || !rim) return ARRAYDB_NOMEM;
    if (b->capacity > 0) {
        memcpy(lists, b->pending, b->capacity * sizeof *lists);
        memcpy(lists + capacity, b->cavity, b->capacity * sizeof *lists);
        memcpy(rim, b->rim, b->capacity * sizeof *rim);
    }
    b->pending = lists;
    b->cavity = lists + capacity;
    b->rim = rim;
    b->capacity = capacity;
    return ARRAYDB_OK;
}

/* Joins a site to each edge of the rim, of which there are two more than triangles to replace. */
static void mesh_fan(mesh_builder *b, uint32_t site, size_t count) {
    mesh *m = b->m;
    b->cavity[count - 2] = 2 * site; /* M3 */
    b->cavity[count - 1] = 2 * site + 1;
    for (size_t i = 0, before = count - 1; i < count; before = i++) {
        size_t after = i + 1 < count ? i + 1 : 0;
        uint32_t edge = 3 * b->cavity[i];
        m->edges[edge] = b->rim[i];
        m->edges[edge + 1] = (mesh_edge){b->rim[after].from, 3 * b->cavity[after] + 2};
        m->edges[edge + 2] = (mesh_edge){site, 3 * b->cavity[before] + 1};
        m->edges[b->rim[i].twin].twin = edge;
        if (b->rim[i].from != MESH_BEYOND) m->outgoing[b->rim[i].from] = edge;
    }
    b->last = b->cavity[0];
    m->weights[site] = 1;
    m->outgoing[site] = 3 * b->last + 2;
}

/* The cavity has no site inside, so a search in depth meets its rim in order. */
static int mesh_insert_at(worker *w, mesh_builder *b, uint32_t site, uint32_t triangle) {
    const mesh *m = b->m;
    size_t pending = 0;
    size_t replaced = 0;
    size_t rim = 0;
    b->cavity[replaced++] = triangle;
    for (uint32_t side = 3; side-- > 0;) {
        b->pending[pending++] = 3 * triangle + side;
    }
    while (pending > 0) {
        mesh_edge edge = m->edges[b->pending[--pending]];
        if (!mesh_circle_holds(m, edge.twin / 3, m->sites[site].xy)) {
            b->rim[rim++] = edge;
            continue;
        }
        if (!mesh_may_change(b, edge.twin / 3)) return ARRAYDB_OK; /* M4 */
        int rc = replaced + 3 < b->capacity ? ARRAYDB_OK : mesh_grow(w, b);
        if (rc != ARRAYDB_OK) return rc;
        b->cavity[replaced++] = edge.twin / 3;
        b->pending[pending++] = mesh_previous(edge.twin);
        b->pending[pending++] = mesh_next(edge.twin);
    }
    assert(rim == replaced + 2);
    mesh_fan(b, site, rim);
    return ARRAYDB_OK;
}

static int mesh_insert(worker *w, mesh_builder *b, uint32_t site) {
    mesh *m = b->m;
    const frontier_point *p = &m->sites[site];
    uint32_t triangle = mesh_locate(b, p->xy);
    if (!mesh_may_change(b, triangle)) return ARRAYDB_OK; /* M4 */
    b->last = triangle;
    for (uint32_t edge = 3 * b->last; edge < 3 * b->last + 3; edge++) {
        uint32_t corner = m->edges[edge].from;
        if (corner == MESH_BEYOND || !mesh_is_same_place(m->sites[corner].xy, p->xy)) continue;
        m->weights[corner]++;
        m->outgoing[site] = edge;
        if (p->id > m->sites[corner].id) return ARRAYDB_OK;
        m->sites[corner].id = p->id;
        m->sites[corner].z = p->z;
        return ARRAYDB_OK;
    }
    return mesh_insert_at(w, b, site, b->last);
}

/* Makes the first triangle, if three sites do not lie on a line. */
static int mesh_begin(worker *w, mesh_builder *b) {
    mesh *m = b->m;
    const frontier_point *p = m->sites;
    uint32_t second = 1;
    while (second < m->site_count && mesh_is_same_place(p[0].xy, p[second].xy)) {
        second++;
    }
    for (uint32_t third = second + 1; third < m->site_count; third++) {
        int side = geo_orientation(p[0].xy, p[second].xy, p[third].xy);
        if (side == 0) continue;
        const mesh_edge both_sides[] = {{0, 3},      {second, 5}, {MESH_BEYOND, 4},
                                        {second, 0}, {0, 2},      {MESH_BEYOND, 1}};
        memcpy(m->edges, both_sides, sizeof both_sides);
        m->triangle_count = 2 * m->site_count;
        m->weights[0] = m->weights[second] = 1;
        return mesh_insert_at(w, b, third, side < 0);
    }
    return ARRAYDB_OK;
}

/* Counts down to 0, the last and largest sample. */
static int mesh_round_of(uint32_t site) {
    uint64_t bits = (site + UINT64_C(1)) * 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 32) * 0xd6e8feb86659fd93;
    return BASE_MIN(__builtin_clzll(bits | 1) / MESH_ROUND_BITS, MESH_ROUNDS - 1);
}

/* Inserts those sites of the round that it can. Each walk starts at the site before in the list. */
static int mesh_insert_sample(worker *w, mesh_builder *b) {
    const mesh *m = b->m;
    uint32_t before = MESH_NONE;
    int rc = ARRAYDB_OK;
    for (uint32_t site = b->first; site < b->first + b->count && rc == ARRAYDB_OK; site++) {
        if (m->outgoing[site] == MESH_NONE && mesh_round_of(site) == b->round) {
            if (before != MESH_NONE && mesh_may_change(b, m->outgoing[before] / 3))
                b->last = m->outgoing[before] / 3;
            if (b->last != MESH_NONE) rc = mesh_insert(w, b, site);
        }
        if (m->weights[site]) before = site;
        if (rc == ARRAYDB_OK && site % MESH_CHECK_INTERVAL == 0) rc = worker_check_interrupt(w);
    }
    return rc;
}

static uint32_t mesh_part_count(const mesh_builder *all) {
    return BASE_MIN((all->count >> MESH_ROUND_BITS * all->round) / MESH_LEAST_PART,
                    MESH_MOST_PARTS);
}

static int mesh_insert_part(worker *w, void *job, size_t index) {
    const mesh_builder *all = job;
    uint32_t size = all->count / mesh_part_count(all);
    mesh_builder b = {.m = all->m,
                      .round = all->round,
                      .is_part = true,
                      .first = (uint32_t)index * size,
                      .count = size,
                      .last = MESH_NONE};
    int rc = mesh_grow(w, &b);
    return rc == ARRAYDB_OK ? mesh_insert_sample(w, &b) : rc;
}

int mesh_triangulate(worker *w, mesh *m) {
    uint64_t count = (uint64_t)m->site_count + 1;
    m->weights = memory_allocate_zeroed(w, count * sizeof *m->weights);
    m->outgoing = memory_allocate(w, count * sizeof *m->outgoing);
    m->edges = memory_allocate(w, 6 * count * sizeof *m->edges);
    if (!m->weights || !m->outgoing || !m->edges) return ARRAYDB_NOMEM;
    memset(m->outgoing, 0xff, (size_t)count * sizeof *m->outgoing);
    memset(m->edges, 0xff, 6 * (size_t)count * sizeof *m->edges);
    scratch_mark mark = scratch_save(w);
    mesh_builder b = {.m = m, .count = (uint32_t)m->site_count};
    int rc = mesh_grow(w, &b);
    if (rc == ARRAYDB_OK) rc = mesh_begin(w, &b);
    for (b.round = MESH_ROUNDS; rc == ARRAYDB_OK && m->triangle_count > 0 && b.round-- > 0;) {
        if (mesh_part_count(&b) > 1) rc = pool_run(w, mesh_part_count(&b), mesh_insert_part, &b);
        if (rc == ARRAYDB_OK) rc = mesh_insert_sample(w, &b);
    }
    scratch_restore(w, mark);
    return rc;
}
