/* mesh.c: inserts each site by replacing the triangles whose circles hold it (Bowyer and Watson,
 * 1981). Sites go in as ever larger random samples, which keeps those few, and each sample in the
 * order of the list, which keeps the walk to the next site short. */
#include "mesh.h"

#include "../geo/orientation.h"

#define MESH_ROUNDS 10
#define MESH_ROUND_BITS 3 /* a sample is 8 times the size of the one before */
#define MESH_CHECK_INTERVAL 4096

typedef struct mesh_builder {
    mesh *m;
    uint32_t last; /* a triangle near the last site */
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

/* Walks to a triangle that has the point inside or on it, or to an outer one that faces it. */
static uint32_t mesh_locate(const mesh *m, uint32_t triangle, const double p[2]) {
    if (mesh_is_outer(m, triangle)) triangle = m->edges[mesh_hull_edge(m, triangle)].twin / 3;
    uint32_t edge = 3 * triangle;
    for (int untried = 3; untried > 0; untried--, edge = mesh_next(edge)) {
        if (geo_orientation(mesh_start_of(m, edge), mesh_start_of(m, mesh_next(edge)), p) >= 0)
            continue;
        edge = m->edges[edge].twin;
        if (mesh_is_outer(m, edge / 3)) break;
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
    *b = (mesh_builder){b->m, b->last, lists, lists + capacity, rim, capacity};
    return ARRAYDB_OK;
}

/* Joins a site to each edge of the rim, of which there are two more than triangles to replace. */
static void mesh_fan(mesh_builder *b, uint32_t site, size_t count) {
    mesh *m = b->m;
    b->cavity[count - 2] = (uint32_t)m->triangle_count++;
    b->cavity[count - 1] = (uint32_t)m->triangle_count++;
    for (size_t i = 0, before = count - 1; i < count; before = i++) {
        size_t after = i + 1 < count ? i + 1 : 0;
        uint32_t edge = 3 * b->cavity[i];
        m->edges[edge] = b->rim[i];
        m->edges[edge + 1] = (mesh_edge){b->rim[after].from, 3 * b->cavity[after] + 2};
        m->edges[edge + 2] = (mesh_edge){site, 3 * b->cavity[before] + 1};
        m->edges[b->rim[i].twin].twin = edge;
    }
    b->last = b->cavity[0];
    m->weights[site] = 1;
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
    b->last = mesh_locate(m, b->last, p->xy);
    for (uint32_t edge = 3 * b->last; edge < 3 * b->last + 3; edge++) {
        uint32_t corner = m->edges[edge].from;
        if (corner == MESH_BEYOND || !mesh_is_same_place(m->sites[corner].xy, p->xy)) continue;
        m->weights[corner]++;
        if (p->id < m->sites[corner].id) m->sites[corner] = *p;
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
        m->triangle_count = 2;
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

int mesh_triangulate(worker *w, mesh *m) {
    m->weights = memory_allocate_zeroed(w, ((uint64_t)m->site_count + 1) * sizeof *m->weights);
    m->edges = memory_allocate(w, 6 * ((uint64_t)m->site_count + 1) * sizeof *m->edges);
    if (!m->weights || !m->edges) return ARRAYDB_NOMEM;
    scratch_mark mark = scratch_save(w);
    mesh_builder b = {.m = m};
    int rc = mesh_grow(w, &b);
    if (rc == ARRAYDB_OK) rc = mesh_begin(w, &b);
    for (int round = MESH_ROUNDS; round-- > 0 && m->triangle_count > 0;) {
        for (uint32_t site = 0; site < m->site_count && rc == ARRAYDB_OK; site++) {
            if (mesh_round_of(site) == round && !m->weights[site]) rc = mesh_insert(w, &b, site);
            if (rc == ARRAYDB_OK && site % MESH_CHECK_INTERVAL == 0) rc = worker_check_interrupt(w);
        }
    }
    scratch_restore(w, mark);
    return rc;
}
