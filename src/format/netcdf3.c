/* netcdf3.c: walks the header of the formats CDF-1, CDF-2 and CDF-5. It is big-endian:
 *
 *     "CDF" version record_count
 *     tag count { name length }                                     dimensions
 *     tag count { name type count values }                          attributes
 *     tag count { name rank dimensions attributes type size start } variables
 *
 * Names and values are padded to four bytes. A dimension of length 0 counts records. */
#include "netcdf3.h"

#define NETCDF3_WINDOW 4096

typedef struct netcdf3_walk {
    worker *w;
    arena *arena;
    const raw_input *in;
    const netcdf3_place *places;
    uint64_t name_start; /* of the item at hand */
    uint64_t name_size;
    int rc; /* after a failure every number reads as 0 */
    uint64_t at;
    size_t count_size;
    size_t start_size;
    buffer lengths; /* of uint64_t */
    uint64_t fixed_end;
    uint64_t first_record_end;
    uint64_t padded_record_size;
    uint64_t last_slice_size;
    int record_variables;
    uint64_t window_start;
    size_t window_size;
    uint8_t window[NETCDF3_WINDOW];
} netcdf3_walk;

bool netcdf3_recognise(span bytes) {
    if (bytes.size < 4 || memcmp(bytes.bytes, "CDF", 3) != 0) return false;
    return bytes.bytes[3] == 1 || bytes.bytes[3] == 2 || bytes.bytes[3] == 5;
}

static uint64_t netcdf3_refuse(netcdf3_walk *walk) {
    if (walk->rc != ARRAYDB_OK) return 0;
    walk->rc = worker_fail(walk->w, ARRAYDB_ERROR, "the netCDF header is truncated or damaged");
    return 0;
}

static uint64_t netcdf3_number(netcdf3_walk *walk, size_t size) {
    if (size_add(walk->at, size) > walk->in->size) return netcdf3_refuse(walk);
    if (walk->rc == ARRAYDB_OK && walk->at + size > walk->window_start + walk->window_size) {
        walk->window_start = walk->at;
        walk->window_size = (size_t)BASE_MIN(walk->in->size - walk->at, NETCDF3_WINDOW);
        walk->rc = raw_input_read(walk->w, walk->in, walk->at, walk->window_size, walk->window);
    }
    uint64_t value = 0;
    for (size_t i = 0; walk->rc == ARRAYDB_OK && i < size; i++) {
        value = value << 8 | walk->window[walk->at++ - walk->window_start];
    }
    return value;
}

static uint64_t netcdf3_padded(uint64_t size) {
    return size_add(size, 3) & ~UINT64_C(3);
}

static void netcdf3_skip_values(netcdf3_walk *walk, uint64_t value_size) {
    uint64_t size = size_multiply(netcdf3_number(walk, walk->count_size), value_size);
    walk->at = size_add(walk->at, netcdf3_padded(size));
}

static uint64_t netcdf3_type_size(netcdf3_walk *walk) {
    static const uint8_t sizes[] = {0, 1, 1, 2, 4, 4, 8, 1, 2, 4, 8, 8};
    uint64_t type = netcdf3_number(walk, 4);
    return type > 0 && type < BASE_COUNT(sizes) ? sizes[type] : netcdf3_refuse(walk);
}

/* Each item of a list starts with its name, which is passed over. */
static void netcdf3_list(netcdf3_walk *walk, void (*item)(netcdf3_walk *walk)) {
    netcdf3_number(walk, 4);
    for (uint64_t n = netcdf3_number(walk, walk->count_size); n > 0 && walk->rc == ARRAYDB_OK;
         n--) {
        walk->name_size = netcdf3_number(walk, walk->count_size);
        walk->name_start = walk->at;
        walk->at = size_add(walk->at, netcdf3_padded(walk->name_size));
        if (walk->name_size == 0 || walk->at > walk->in->size) netcdf3_refuse(walk);
        item(walk);
    }
}

static void netcdf3_dimension(netcdf3_walk *walk) {
    uint64_t length = netcdf3_number(walk, walk->count_size);
    buffer_append(walk->w, &walk->lengths, &length, sizeof length);
    if (walk->lengths.failed) walk->rc = ARRAYDB_NOMEM;
}

static void netcdf3_attribute(netcdf3_walk *walk) {
    netcdf3_skip_values(walk, netcdf3_type_size(walk));
}

/* Starts the place of the variable whose name has just been passed, or fails. */
static netcdf3_place *netcdf3_add_place(netcdf3_walk *walk) {
    if (walk->rc != ARRAYDB_OK) return NULL;
    netcdf3_place *place = arena_allocate(walk->w, walk->arena, sizeof *place);
    char *name = arena_allocate(walk->w, walk->arena, walk->name_size + 1);
    walk->rc = place && name ? raw_input_read(walk->w, walk->in, walk->name_start,
                                              (size_t)walk->name_size, name)
                             : ARRAYDB_NOMEM;
    if (walk->rc != ARRAYDB_OK) return NULL;
    *place = (netcdf3_place){.name = name, .next = walk->places};
    walk->places = place;
    return place;
}

static void netcdf3_variable(netcdf3_walk *walk) {
    netcdf3_place *place = netcdf3_add_place(walk);
    if (!place) return;
    const uint64_t *lengths = (const void *)walk->lengths.bytes;
    uint64_t size = 1;
    bool has_records = false;
    for (uint64_t n = netcdf3_number(walk, walk->count_size); n > 0 && walk->rc == ARRAYDB_OK;
         n--) {
        uint64_t id = netcdf3_number(walk, walk->count_size);
        uint64_t length = id < walk->lengths.size / sizeof id ? lengths[id] : netcdf3_refuse(walk);
        has_records |= length == 0;
        size = size_multiply(size, BASE_MAX(length, 1));
    }
    netcdf3_list(walk, netcdf3_attribute);
    place->has_records = has_records;
    place->value_size = netcdf3_type_size(walk);
    size = size_multiply(size, place->value_size);
    netcdf3_number(walk, walk->count_size); /* the size again, which is wrong from 4 GiB on */
    place->start = netcdf3_number(walk, walk->start_size);
    uint64_t end = size_add(place->start, size);
    if (!has_records) {
        walk->fixed_end = BASE_MAX(walk->fixed_end, end);
        return;
    }
    walk->first_record_end = BASE_MAX(walk->first_record_end, end);
    walk->padded_record_size = size_add(walk->padded_record_size, netcdf3_padded(size));
    walk->last_slice_size = size;
    walk->record_variables++;
}

int netcdf3_survey(worker *w, arena *a, const raw_input *in, netcdf3_file *out) {
    netcdf3_walk walk = {.w = w, .arena = a, .in = in};
    uint64_t version = netcdf3_number(&walk, 4) & 0xff;
    walk.count_size = version == 5 ? 8 : 4;
    walk.start_size = version == 1 ? 4 : 8;
    uint64_t records = netcdf3_number(&walk, walk.count_size);
    netcdf3_list(&walk, netcdf3_dimension);
    netcdf3_list(&walk, netcdf3_attribute);
    netcdf3_list(&walk, netcdf3_variable);
    buffer_free(w, &walk.lengths);
    if (walk.rc != ARRAYDB_OK) return walk.rc;

    uint64_t needed = walk.fixed_end;
    uint64_t step = walk.record_variables == 1 ? walk.last_slice_size : walk.padded_record_size;
    *out = (netcdf3_file){walk.places, step};
    if (records > 0) {
        needed =
            BASE_MAX(needed, size_add(walk.first_record_end, size_multiply(records - 1, step)));
    }
    if (needed <= in->size) return ARRAYDB_OK;
    return worker_fail(w, ARRAYDB_ERROR,
                       "the file is truncated: it has %" PRIu64 " bytes, and its header announces "
                       "%" PRIu64,
                       in->size, needed);
}
