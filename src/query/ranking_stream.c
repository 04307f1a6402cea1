/* ranking_stream.c: selection among more cells than memory holds.
 *
 * The keys that share their leading digits with a target are its group. Each pass counts the next
 * digit in every group, which tells that digit of each target. Once the groups are small enough, a
 * last pass collects them. */
#include "ranking.h"

#include "../base/pool.h"
#include "series.h"

#define RANKING_MOST_HELD (1 << 20) /* keys, which take some milliseconds to select from */
#define RANKING_MOST_DIGIT_BITS 16

typedef struct ranking_search {
    const source *s;
    const box *b;
    size_t slots;
    ranking_target *wanted; /* the caller's */
    /* A target's key has the digits that are known, and its rank counts from its group's start. */
    ranking_target *targets;
    size_t target_count;
    int open_bits;
    uint64_t *groups; /* the least key of each, rising */
    uint64_t *sizes;
    size_t group_count;
    uint64_t members; /* of all groups */
    /* A pass fills either of these. */
    uint64_t *counts;
    int digit_bits;
    uint64_t *held;
    atomic_size_t held_count;
} ranking_search;

size_t ranking_capacity(size_t budget) {
    return BASE_MIN(budget / 64, RANKING_MOST_HELD);
}

/* Keeps the keys that are in a group, each as its group's number followed by its open bits. Those
 * sort as the keys do. Returns their count. */
static size_t ranking_sift(const ranking_search *search, uint64_t *keys, size_t count) {
    const uint64_t *groups = search->groups;
    uint64_t open = UINT64_MAX >> (64 - search->open_bits);
    uint64_t least = groups[0];
    uint64_t reach = BASE_MIN(groups[search->group_count - 1] + open, RANKING_NULL - 1) - least;
    size_t near = 0;
    for (size_t i = 0; i < count; i++) {
        uint64_t distance = keys[i] - least;
        keys[near] = distance;
        near += distance <= reach;
    }
    if (search->group_count == 1) return near;
    size_t kept = 0;
    for (size_t i = 0; i < near; i++) {
        uint64_t key = keys[i] + least;
        size_t group = 0;
        for (size_t left = search->group_count; left > 1; left -= left / 2) {
            group += groups[group + left / 2] <= key ? left / 2 : 0;
        }
        keys[kept] = (uint64_t)group << search->open_bits | (key & open);
        kept += key - groups[group] <= open;
    }
    return kept;
}

static int ranking_visit(worker *w, void *argument, size_t slot, const box *part) {
    ranking_search *search = argument;
    arraydb_type type = search->s->type;
    cell_buffer cells;
    int rc = series_fetch(w, search->s, part, &cells);
    size_t total = rc == ARRAYDB_OK ? (size_t)box_cells(part) : 0;
    bool is_first_pass = search->open_bits == 8 * (int)type_size(type);
    int shift = search->open_bits - search->digit_bits;
    for (size_t done = 0; done < total; done += STRIP_CELLS) {
        uint64_t keys[STRIP_CELLS];
        size_t count = BASE_MIN(total - done, STRIP_CELLS);
        size_t present = ranking_keys(w, type, &cells, done, 1, count, keys);
        if (!is_first_pass || present < count) count = ranking_sift(search, keys, count);
        if (search->held) {
            size_t place = atomic_fetch_add(&search->held_count, count);
            if (place + count > search->members) break;
            memcpy(search->held + place, keys, count * sizeof *keys);
            continue;
        }
        uint64_t *counts = search->counts + (slot * search->group_count << search->digit_bits);
        for (size_t i = 0; i < count; i++) {
            counts[keys[i] >> shift]++;
        }
    }
    return rc;
}

/* Leaves the totals in the first slot. */
static int ranking_count_digits(worker *w, ranking_search *search) {
    size_t room = worker_budget(w) / 4 / sizeof *search->counts / search->group_count;
    int bits = BASE_MIN(search->open_bits, RANKING_MOST_DIGIT_BITS);
    while (bits > 1 && (size_t)1 << bits > room) {
        bits--;
    }
    search->digit_bits = bits;
    size_t width = search->group_count << bits;
    uint64_t *counts = search->counts = scratch_allocate(w, search->slots * width * sizeof *counts);
    if (!counts) return ARRAYDB_NOMEM;
    memset(counts, 0, search->slots * width * sizeof *counts);
    int rc = series_scan(w, search->s, search->b, search->slots, ranking_visit, search);
    for (size_t slot = 1; slot < search->slots; slot++) {
        for (size_t i = 0; i < width; i++) {
            counts[i] += counts[slot * width + i];
        }
    }
    search->members = 0;
    for (size_t i = 0; i < width; i++) {
        search->members += counts[i];
    }
    return rc;
}

/* Gives each target its next digit, and makes the new groups. */
static void ranking_descend(ranking_search *search) {
    size_t last_digit = ((size_t)1 << search->digit_bits) - 1;
    const uint64_t *counts = search->counts;
    uint64_t group = search->targets[0].key;
    size_t digit = 0;
    uint64_t before = 0;
    search->open_bits -= search->digit_bits;
    search->group_count = 0;
    search->members = 0;
    for (size_t i = 0; i < search->target_count; i++) {
        ranking_target *target = &search->targets[i];
        if (target->key != group) {
            group = target->key;
            counts += last_digit + 1;
            before = digit = 0;
        }
        while (digit < last_digit && before + counts[digit] <= target->rank) {
            before += counts[digit++];
        }
        target->rank -= before;
        target->key |= (uint64_t)digit << search->open_bits;
        if (i > 0 && target->key == target[-1].key) continue;
        search->groups[search->group_count] = target->key;
        search->sizes[search->group_count++] = counts[digit];
        search->members += counts[digit];
    }
}

static int ranking_collect(worker *w, ranking_search *search) {
    search->held = scratch_allocate(w, search->members * sizeof *search->held);
    if (!search->held) return ARRAYDB_NOMEM;
    int rc = series_scan(w, search->s, search->b, search->slots, ranking_visit, search);
    if (rc != ARRAYDB_OK) return rc;
    size_t group = 0;
    uint64_t before = 0;
    for (size_t i = 0; i < search->target_count; i++) {
        if (search->targets[i].key != search->groups[group]) before += search->sizes[group++];
        search->targets[i].rank += before;
    }
    /* As another program's file might. */
    if (search->held_count != search->members ||
        search->targets[search->target_count - 1].rank >= search->members) {
        return worker_fail(w, ARRAYDB_ERROR, "the cells changed while they were being read");
    }
    ranking_select(search->held, (size_t)search->members, search->targets, search->target_count);
    uint64_t open = (UINT64_C(1) << search->open_bits) - 1;
    for (size_t i = 0; i < search->target_count; i++) {
        uint64_t sifted = search->targets[i].key;
        search->targets[i].key = search->groups[sifted >> search->open_bits] | (sifted & open);
    }
    return ARRAYDB_OK;
}

static int ranking_run_passes(worker *w, ranking_search *search, ranking_aim aim, void *context) {
    for (bool is_first = true; search->open_bits > 0; is_first = false) {
        if (!is_first && search->members <= ranking_capacity(worker_budget(w)))
            return ranking_collect(w, search);
        scratch_mark mark = scratch_save(w);
        int rc = ranking_count_digits(w, search);
        if (rc != ARRAYDB_OK || search->members == 0) return rc;
        if (is_first) aim(context, search->members);
        for (size_t i = 0; is_first && i < search->target_count; i++) {
            search->targets[i].rank = search->wanted[i].rank;
        }
        ranking_descend(search);
        scratch_restore(w, mark);
    }
    return ARRAYDB_OK;
}

int ranking_stream(worker *w, const source *s, const box *b, ranking_target *targets,
                   size_t target_count, ranking_aim aim, void *context) {
    scratch_mark mark = scratch_save(w);
    uint64_t *groups = scratch_allocate(w, 2 * target_count * sizeof *groups);
    ranking_target *own = scratch_allocate(w, target_count * sizeof *own);
    if (!groups || !own) return ARRAYDB_NOMEM;
    groups[0] = 0;
    memset(own, 0, target_count * sizeof *own);
    ranking_search search = {
        .s = s,
        .b = b,
        .slots = (size_t)pool_available(w),
        .wanted = targets,
        .targets = own,
        .target_count = target_count,
        .open_bits = 8 * (int)type_size(s->type),
        .groups = groups,
        .sizes = groups + target_count,
        .group_count = 1,
    };
    int rc = ranking_run_passes(w, &search, aim, context);
    for (size_t i = 0; i < target_count; i++) {
        targets[i].key = own[i].key;
    }
    scratch_restore(w, mark);
    return rc;
}
