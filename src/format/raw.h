/* raw.h: cells that lie one after another in a file or in memory, as a box source. */
#ifndef FORMAT_RAW_H
#define FORMAT_RAW_H

#include "../array/source.h"
#include "../base/os.h"

/* An open file, or else bytes in memory. It must outlive the sources that read it. */
typedef struct raw_input {
    const os_file *file;
    const uint8_t *bytes;
    uint64_t size;
} raw_input;

/* How one field of each cell is laid out. */
typedef struct raw_field {
    arraydb_type type;
    uint64_t offset; /* in its cell */
    bool big_endian;
    bool half; /* a float16, which is widened to the type, float32 */
} raw_field;

typedef struct raw_layout {
    box domain;     /* of rank 1 or more, from 0 */
    uint64_t start; /* of the first cell */
    uint64_t cell_size;
    bool first_axis_fastest;
    uint64_t frame_stride; /* from one index of the slowest axis to the next; 0 if no gap is left */
} raw_layout;

static inline bool raw_has(span head, size_t offset, const char *bytes, size_t size) {
    return head.size >= offset + size && memcmp(head.bytes + offset, bytes, size) == 0;
}

/* The file stays open until the arena ends, and borrows the path. */
INTERNAL int raw_input_open(worker *w, arena *a, const char *path, raw_input *out);

/* An empty file, which goes when the arena ends. One with a name may be closed before. */
INTERNAL int raw_make_temporary(worker *w, arena *a, bool needs_name, os_file **out);

/* The caller has checked that the range lies within the input's size. */
INTERNAL int raw_input_read(worker *w, const raw_input *in, uint64_t offset, size_t size,
                            void *out);

/* Reads one box, of a layout that is known to lie within the input. */
INTERNAL int raw_read_box(worker *w, const raw_input *in, const raw_layout *layout,
                          const raw_field *field, const box *b, void *values);

/* Fails if the input ends before the last cell does. */
INTERNAL int raw_source(worker *w, arena *a, const raw_input *in, const raw_layout *layout,
                        const raw_field *field, const source **out);

#endif
