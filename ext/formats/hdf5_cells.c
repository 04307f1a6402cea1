/* hdf5_cells.c: HDF5's types, and the two ways to its cells that use all cores. */
#include "hdf5_file.h"

/* How the chunks of a data set are packed. */
typedef struct hdf5_packing {
    size_t value_size;
    size_t chunk_cells;
    bool is_shuffled;
    bool is_deflated;
} hdf5_packing;

/* ---- Types ---- */

hid_t hdf5_memory_type(arraydb_type type) {
    const hid_t types[] = {
        [ARRAYDB_BOOL] = H5T_NATIVE_INT8,     [ARRAYDB_INT8] = H5T_NATIVE_INT8,
        [ARRAYDB_UINT8] = H5T_NATIVE_UINT8,   [ARRAYDB_INT16] = H5T_NATIVE_INT16,
        [ARRAYDB_UINT16] = H5T_NATIVE_UINT16, [ARRAYDB_INT32] = H5T_NATIVE_INT32,
        [ARRAYDB_UINT32] = H5T_NATIVE_UINT32, [ARRAYDB_INT64] = H5T_NATIVE_INT64,
        [ARRAYDB_UINT64] = H5T_NATIVE_UINT64, [ARRAYDB_FLOAT32] = H5T_NATIVE_FLOAT,
        [ARRAYDB_FLOAT64] = H5T_NATIVE_DOUBLE};
    return type >= ARRAYDB_BOOL && type <= ARRAYDB_FLOAT64 ? types[type] : -1;
}

/* As h5py writes one. */
static bool hdf5_is_bool(hid_t type) {
    int8_t truth = 0;
    return H5Tget_size(type) == 1 && H5Tget_nmembers(type) == 2 &&
           H5Tenum_valueof(type, "TRUE", &truth) >= 0 && truth == 1;
}

arraydb_type hdf5_type_of(hid_t type) {
    H5T_class_t kind = H5Tget_class(type);
    size_t size = H5Tget_size(type);
    if (size == 0 || size > sizeof(double)) return ARRAYDB_NULL;
    if (kind == H5T_FLOAT) return size > sizeof(float) ? ARRAYDB_FLOAT64 : ARRAYDB_FLOAT32;
    if (kind == H5T_ENUM && hdf5_is_bool(type)) return ARRAYDB_BOOL;
    if (kind != H5T_INTEGER && kind != H5T_ENUM) return ARRAYDB_NULL;
    int doublings = (size > 1) + (size > 2) + (size > 4);
    return (arraydb_type)(ARRAYDB_INT8 + 2 * doublings + (H5Tget_sign(type) == H5T_SGN_NONE));
}

/* Whether the bytes are those of our type, in one order or the other. */
static bool hdf5_is_stored_as(hid_t stored, arraydb_type type, bool *big_endian) {
    hid_t ours = H5Tcopy(hdf5_memory_type(type));
    *big_endian = H5Tget_order(stored) == H5T_ORDER_BE;
    bool is_same =
        (!*big_endian || H5Tset_order(ours, H5T_ORDER_BE) >= 0) && H5Tequal(stored, ours) > 0;
    hdf5_release(ours);
    return is_same;
}

/* A variable of netCDF may be longer than its data set. */
static bool hdf5_has_shape(hid_t set, const plugin_variable *v) {
    hsize_t lengths[H5S_MAX_RANK];
    hid_t space = H5Dget_space(set);
    bool is_same = v->rank > 0 && v->rank <= ARRAYDB_MAX_RANK &&
                   H5Sget_simple_extent_dims(space, lengths, NULL) == v->rank;
    for (int axis = 0; is_same && axis < v->rank; axis++) {
        is_same = lengths[axis] == (hsize_t)v->dimensions[axis].length;
    }
    hdf5_release(space);
    return is_same;
}

/* ---- One run ---- */

static bool hdf5_place_member(hid_t compound, plugin_band *band) {
    int index = H5Tget_member_index(compound, band->name);
    if (index < 0) return false;
    hid_t member = H5Tget_member_type(compound, (unsigned)index);
    band->offset = H5Tget_member_offset(compound, (unsigned)index);
    bool is_plain = hdf5_is_stored_as(member, band->type, &band->big_endian) &&
                    band->offset < H5Tget_size(compound) &&
                    H5Tget_size(member) <= H5Tget_size(compound) - band->offset;
    hdf5_release(member);
    return is_plain;
}

void hdf5_find_plain(hid_t set, plugin_variable *v, plugin_band *bands) {
    haddr_t start = H5Dget_offset(set);
    if (start == HADDR_UNDEF || H5Dget_storage_size(set) == 0 || !hdf5_has_shape(set, v)) return;
    hid_t type = H5Dget_type(set);
    bool is_plain = true;
    for (int i = 0; i < v->band_count && is_plain; i++) {
        is_plain = bands[i].type ? hdf5_place_member(type, &bands[i])
                                 : hdf5_is_stored_as(type, v->type, &bands[i].big_endian);
    }
    if (is_plain) v->plain = (plugin_plain){.cell_size = H5Tget_size(type), .start = start};
    hdf5_release(type);
}

/* ---- Chunks ---- */

static bool hdf5_read_filters(hid_t properties, hdf5_packing *out) {
    int count = H5Pget_nfilters(properties);
    for (int i = 0; i < count; i++) {
        H5Z_filter_t filter =
            H5Pget_filter2(properties, (unsigned)i, NULL, NULL, NULL, 0, NULL, NULL);
        if (filter == H5Z_FILTER_SHUFFLE && i == 0) {
            out->is_shuffled = true;
        } else if (filter == H5Z_FILTER_DEFLATE && i == count - 1) {
            out->is_deflated = true;
        } else {
            return false;
        }
    }
    return out->is_deflated;
}

static bool hdf5_study_packing(hid_t set, const plugin_variable *v, const arraydb_box *box,
                               hdf5_packing *out) {
    hsize_t chunk[ARRAYDB_MAX_RANK];
    hid_t properties = H5Dget_create_plist(set);
    hid_t type = H5Dget_type(set);
    bool big_endian = false;
    *out = (hdf5_packing){.value_size = H5Tget_size(type), .chunk_cells = 1};
    bool suits = hdf5_has_shape(set, v) && hdf5_is_stored_as(type, v->type, &big_endian) &&
                 !big_endian && hdf5_read_filters(properties, out) &&
                 H5Pget_chunk(properties, ARRAYDB_MAX_RANK, chunk) == v->rank;
    for (int axis = 0; suits && axis < v->rank; axis++) {
        const plugin_dimension *d = &v->dimensions[axis];
        int64_t end = box->hi[axis] + 1;
        suits = d->chunk > 0 && (hsize_t)d->chunk == chunk[axis] && box->lo[axis] % d->chunk == 0 &&
                (end % d->chunk == 0 || end == d->length) &&
                chunk[axis] <= INT32_MAX / sizeof(double) / out->chunk_cells;
        out->chunk_cells *= suits ? (size_t)chunk[axis] : 1;
    }
    hdf5_release(type);
    hdf5_release(properties);
    return suits;
}

/* Gives the packed bytes, for the caller to free, or NULL. */
static void *hdf5_fetch_chunk(hdf5_file *h, const plugin_variable *v, const hsize_t *corner,
                              size_t most, size_t *size) {
    hsize_t stored = 0;
    uint32_t skipped_filters = 0;
    hdf5_lock();
    hid_t set = hdf5_data_set(h, v->path);
    bool is_there = H5Dget_chunk_storage_size(set, corner, &stored) >= 0 && stored > 0;
    void *bytes = is_there && stored <= most ? VSIMalloc((size_t)stored) : NULL;
    bool is_read = bytes && H5Dread_chunk(set, H5P_DEFAULT, corner, &skipped_filters, bytes) >= 0;
    hdf5_unlock();
    *size = (size_t)stored;
    if (is_read && skipped_filters == 0) return bytes;
    VSIFree(bytes);
    return NULL;
}

/* A shuffled chunk has the first byte of each value, then the second of each, and so on. */
static inline __attribute__((always_inline)) void hdf5_unshuffle(const uint8_t *restrict from,
                                                                 size_t plane, size_t size,
                                                                 size_t count,
                                                                 uint8_t *restrict to) {
    for (size_t i = 0; i < count; i++) {
#pragma GCC unroll 8
        for (size_t byte = 0; byte < size; byte++) {
            to[i * size + byte] = from[byte * plane + i];
        }
    }
}

static void hdf5_copy_row(const hdf5_packing *p, const uint8_t *chunk, size_t first, size_t count,
                          uint8_t *to) {
    if (!p->is_shuffled || p->value_size == 1) {
        memcpy(to, chunk + first * p->value_size, count * p->value_size);
    } else if (p->value_size == 2) {
        hdf5_unshuffle(chunk + first, p->chunk_cells, 2, count, to);
    } else if (p->value_size == 4) {
        hdf5_unshuffle(chunk + first, p->chunk_cells, 4, count, to);
    } else {
        hdf5_unshuffle(chunk + first, p->chunk_cells, 8, count, to);
    }
}

static void hdf5_place_chunk(const hdf5_packing *p, const plugin_variable *v, const hsize_t *corner,
                             const uint8_t *chunk, const arraydb_box *box, uint8_t *values) {
    int last = v->rank - 1;
    int64_t counts[ARRAYDB_MAX_RANK];
    int64_t index[ARRAYDB_MAX_RANK] = {0};
    for (int axis = 0; axis <= last; axis++) {
        counts[axis] = MIN(v->dimensions[axis].chunk, box->hi[axis] + 1 - (int64_t)corner[axis]);
    }
    for (int moved = 0; moved >= 0;) {
        int64_t from = 0;
        int64_t to = 0;
        for (int axis = 0; axis <= last; axis++) {
            from = from * v->dimensions[axis].chunk + index[axis];
            to = to * (box->hi[axis] - box->lo[axis] + 1) + (int64_t)corner[axis] - box->lo[axis] +
                 index[axis];
        }
        hdf5_copy_row(p, chunk, (size_t)from, (size_t)counts[last],
                      values + (size_t)to * p->value_size);
        for (moved = last - 1; moved >= 0 && ++index[moved] == counts[moved]; moved--) {
            index[moved] = 0;
        }
    }
}

static bool hdf5_next_corner(const plugin_variable *v, const arraydb_box *box, hsize_t *corner) {
    for (int axis = v->rank - 1; axis >= 0; axis--) {
        corner[axis] += (hsize_t)v->dimensions[axis].chunk;
        if (corner[axis] <= (hsize_t)box->hi[axis]) return true;
        corner[axis] = (hsize_t)box->lo[axis];
    }
    return false;
}

bool hdf5_inflate_box(hdf5_file *h, const plugin_variable *v, const arraydb_box *box,
                      void *values) {
    hdf5_packing packing;
    hdf5_lock();
    bool is_done = hdf5_study_packing(hdf5_data_set(h, v->path), v, box, &packing);
    hdf5_unlock();
    if (!is_done) return false;
    size_t size = packing.chunk_cells * packing.value_size;
    uint8_t *chunk = VSIMalloc(size);
    hsize_t corner[ARRAYDB_MAX_RANK] = {0};
    for (int axis = 0; axis < v->rank; axis++) {
        corner[axis] = (hsize_t)box->lo[axis];
    }
    do {
        size_t packed_size = 0;
        size_t inflated = 0;
        void *packed = chunk ? hdf5_fetch_chunk(h, v, corner, 2 * size + 1024, &packed_size) : NULL;
        is_done = packed && CPLZLibInflate(packed, packed_size, chunk, size, &inflated) &&
                  inflated == size;
        VSIFree(packed);
        if (is_done) hdf5_place_chunk(&packing, v, corner, chunk, box, values);
    } while (is_done && hdf5_next_corner(v, box, corner));
    VSIFree(chunk);
    return is_done;
}
