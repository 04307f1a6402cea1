/* resample_copy.c: the nearest cells of a part. */
#include "resample_part.h"

CPU_INLINE void resample_take_sized(size_t size, const resample_line *line, const uint32_t *places,
                                    const uint8_t *restrict from, uint8_t *restrict to) {
    const uint32_t *members = line->members;
    size_t count = line->count;
    if (!resample_is_unbroken(line)) {
        for (size_t i = 0; i < count; i++) {
            memcpy(to + members[i] * size, from + places[i] * size, size);
        }
        return;
    }
    to += members[0] * size;
    if (!line->map) {
        memcpy(to, from, count * size);
        return;
    }
#pragma GCC unroll 4
    for (size_t i = 0; i < count; i++) {
        memcpy(to + i * size, from + places[i] * size, size);
    }
}

static void resample_take(size_t size, const resample_line *line, const uint32_t *places,
                          const uint8_t *from, uint8_t *to) {
    if (size == 1) resample_take_sized(1, line, places, from, to);
    if (size == 2) resample_take_sized(2, line, places, from, to);
    if (size == 4) resample_take_sized(4, line, places, from, to);
    if (size == 8) resample_take_sized(8, line, places, from, to);
}

/* Halving is the usual case, and with a constant step the compiler makes shuffles of it. */
CPU_INLINE void resample_halve_sized(size_t size, size_t count, const uint8_t *restrict from,
                                     uint8_t *restrict to) {
    for (size_t i = 0; i < count; i++) {
        memcpy(to + i * size, from + 2 * i * size, size);
    }
}

CPU_INLINE void resample_halve(size_t size, size_t count, const uint8_t *from, uint8_t *to) {
    if (size == 1) resample_halve_sized(1, count, from, to);
    if (size == 2) resample_halve_sized(2, count, from, to);
    if (size == 4) resample_halve_sized(4, count, from, to);
    if (size == 8) resample_halve_sized(8, count, from, to);
}

CPU_VARIANTS(void, resample_halve, (size_t size, size_t count, const uint8_t *from, uint8_t *to),
             resample_halve(size, count, from, to))

static bool resample_takes_every_other(const resample_line *line, const uint32_t *places) {
    for (size_t i = 1; i < line->count; i++) {
        if (places[i] != places[i - 1] + 2) return false;
    }
    return resample_is_unbroken(line);
}

static void resample_clear_nulls(const resample_line *line, uint8_t *nulls) {
    if (resample_is_unbroken(line)) {
        memset(nulls + line->members[0], 0, line->count);
        return;
    }
    for (size_t i = 0; i < line->count; i++) {
        nulls[line->members[i]] = 0;
    }
}

int resample_copy(worker *w, const resample_target *target, const resample_part *part,
                  const cell_buffer *cells) {
    static void (*const halvers[CPU_ISA_COUNT])(size_t, size_t, const uint8_t *, uint8_t *) =
        CPU_TABLE(resample_halve);
    int last = part->box.rank - 1;
    const resample_line *line = &part->lines[last];
    uint32_t *places = scratch_allocate(w, line->count * sizeof *places);
    if (!places) return ARRAYDB_NOMEM;
    for (size_t i = 0; i < line->count; i++) {
        places[i] = (uint32_t)(line->taps[line->members[i]].first - part->box.lo[last]);
    }
    size_t size = type_size(target->type);
    uint8_t *values = target->out->values;
    size_t skip = line->members[0] * size;
    bool halves = resample_takes_every_other(line, places);
    resample_row row = {0};
    resample_row above = {.from = SIZE_MAX};
    for (bool is_first = true; resample_next_row(target, part, &row, is_first); is_first = false) {
        uint8_t *to = values + row.to * size;
        const uint8_t *from = (const uint8_t *)cells->values + row.from * size;
        if (row.from == above.from && resample_is_unbroken(line)) {
            memcpy(to + skip, values + above.to * size + skip, line->count * size);
        } else if (halves) {
            halvers[w->runtime->isa](size, line->count, from + places[0] * size, to + skip);
        } else {
            resample_take(size, line, places, from, to);
        }
        if (cells->has_nulls) {
            resample_take(1, line, places, cells->nulls + row.from, target->out->nulls + row.to);
        } else if (target->out->has_nulls) {
            resample_clear_nulls(line, target->out->nulls + row.to);
        }
        above.from = row.from;
        above.to = row.to;
    }
    return ARRAYDB_OK;
}
