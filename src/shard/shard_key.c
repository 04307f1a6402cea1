/* shard_key.c: the keys by which ordinary tables are split. */
#include "shard.h"

#include "../catalog/key.h"

#define SHARD_ORDER(a, b) (((a) > (b)) - ((a) < (b)))

static int shard_key_class(arraydb_type type) {
    if (type == ARRAYDB_NULL) return 0;
    if (type == ARRAYDB_INT64 || type == ARRAYDB_FLOAT64) return 1;
    return type == ARRAYDB_TEXT ? 2 : 3;
}

/* Exactly, though neither type holds all values of the other. */
static int shard_compare_mixed(int64_t integer, double real) {
    if (!(real < 0x1p63)) return -1;
    if (real < -0x1p63) return 1;
    int64_t whole = (int64_t)real;
    return integer != whole ? SHARD_ORDER(integer, whole) : SHARD_ORDER((double)whole, real);
}

int shard_key_compare(const shard_key *a, const shard_key *b) {
    int order = SHARD_ORDER(shard_key_class(a->type), shard_key_class(b->type));
    if (order != 0 || a->type == ARRAYDB_NULL) return order;
    if (a->type == ARRAYDB_INT64) {
        return b->type == ARRAYDB_INT64 ? SHARD_ORDER(a->number.i, b->number.i)
                                        : shard_compare_mixed(a->number.i, b->number.f);
    }
    if (a->type == ARRAYDB_FLOAT64) {
        return b->type == ARRAYDB_FLOAT64 ? SHARD_ORDER(a->number.f, b->number.f)
                                          : -shard_compare_mixed(b->number.i, a->number.f);
    }
    if (a->bytes.size == 0 || b->bytes.size == 0) return SHARD_ORDER(a->bytes.size, b->bytes.size);
    return key_compare(a->bytes, b->bytes);
}

void shard_prune_keys(const shard_set *set, const shard_key *low, const shard_key *high,
                      bool *chosen) {
    for (size_t i = 0; i < set->count; i++) {
        const shard_entry *e = &set->entries[i];
        chosen[i] = chosen[i] && e->rows > 0 &&
                    !(low && shard_key_compare(&e->greatest_key, low) < 0) &&
                    !(high && shard_key_compare(&e->least_key, high) > 0);
    }
}
