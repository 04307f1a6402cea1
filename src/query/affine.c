/* affine.c: indexes that are linear in the variables. The arithmetic is unsigned, so it wraps. */
#include "node.h"

static int64_t affine_add_product(int64_t sum, int64_t a, int64_t b) {
    return (int64_t)((uint64_t)sum + (uint64_t)a * (uint64_t)b);
}

affine affine_variable(int variable, int64_t offset) {
    affine a = {.constant = offset};
    a.factor[variable] = 1;
    return a;
}

void affine_add(affine *sum, const affine *term, int64_t factor) {
    sum->constant = affine_add_product(sum->constant, term->constant, factor);
    for (int v = 0; v < NODE_VARIABLES; v++) {
        sum->factor[v] = affine_add_product(sum->factor[v], term->factor[v], factor);
    }
}

unsigned affine_variables(const affine *a) {
    unsigned used = 0;
    for (int v = 0; v < NODE_VARIABLES; v++) {
        if (a->factor[v] != 0) used |= 1u << v;
    }
    return used;
}

int64_t affine_at(const affine *a, int rank, const int64_t *point) {
    int64_t value = a->constant;
    for (int v = 0; v < rank; v++) {
        value = affine_add_product(value, a->factor[v], point[v]);
    }
    return value;
}

void affine_range(const affine *a, const box *b, int64_t *least, int64_t *greatest) {
    *least = a->constant;
    *greatest = a->constant;
    for (int v = 0; v < b->rank; v++) {
        bool rises = a->factor[v] >= 0;
        *least = affine_add_product(*least, a->factor[v], rises ? b->lo[v] : b->hi[v]);
        *greatest = affine_add_product(*greatest, a->factor[v], rises ? b->hi[v] : b->lo[v]);
    }
}

void substitution_reset(substitution *s) {
    memset(s, 0, sizeof *s);
    for (int v = 0; v < NODE_VARIABLES; v++) {
        s->of[v].factor[v] = 1;
    }
}
