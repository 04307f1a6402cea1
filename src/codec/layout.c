/* layout.c: the order of a block's axes, and strided copies. */
#include "layout.h"

#include "weave.h"

/* Shorter rows would leave most of a vector idle. */
#define CODEC_SHORT_ROW 8

static bool codec_has_short_rows(codec_shape shape) {
    return shape.columns < CODEC_SHORT_ROW && shape.columns < BASE_MAX(shape.planes, shape.rows);
}

bool codec_split_channels(const codec_format *format, codec_format *out) {
    *out = *format;
    out->planes = format->columns;
    out->rows = format->planes;
    out->columns = format->rows;
    return codec_has_short_rows((codec_shape){format->planes, format->rows, format->columns}) &&
           !codec_has_short_rows((codec_shape){out->planes, out->rows, out->columns});
}

void codec_arrange(const codec_format *format, const codec_cells *cells, codec_layout *layout) {
    codec_shape shape = {format->planes, format->rows, format->columns};
    codec_strides strides = {cells->plane_stride, cells->row_stride, 1};
    while (codec_has_short_rows(shape)) {
        shape = (codec_shape){shape.columns, shape.planes, shape.rows};
        strides = (codec_strides){strides.column, strides.plane, strides.row};
    }
    if (shape.rows == 1) {
        shape = (codec_shape){1, shape.planes, shape.columns};
        strides.row = strides.plane;
    }
    layout->shape = shape;
    layout->strides = strides;
    layout->count = shape.planes * shape.rows * shape.columns;
}

typedef struct codec_copy {
    const codec_shape *shape;
    size_t size;
    uint8_t *to;
    codec_strides to_strides;
    const uint8_t *from;
    codec_strides from_strides;
} codec_copy;

/* Copies each row in pieces of a constant size, since a call to memcpy would cost more than the
 * row. Adjacent cells go several to a piece, and the last piece overlaps the one before it. */
CPU_INLINE void codec_copy_pieces(const codec_copy *job, size_t piece, bool adjacent) {
    const codec_shape shape = *job->shape;
    const size_t size = job->size;
    const size_t to_row = job->to_strides.row * size;
    const size_t from_row = job->from_strides.row * size;
    const size_t to_step = adjacent ? piece : job->to_strides.column * size;
    const size_t from_step = adjacent ? piece : job->from_strides.column * size;
    const size_t last = shape.columns * size - piece;
    const size_t pieces = adjacent ? (last + piece - 1) / piece : shape.columns;
    for (size_t plane = 0; plane < shape.planes; plane++) {
        uint8_t *to = job->to + plane * job->to_strides.plane * size;
        const uint8_t *from = job->from + plane * job->from_strides.plane * size;
        for (size_t row = 0; row < shape.rows; row++) {

#pragma GCC unroll 4
            for (size_t i = 0; i < pieces; i++) {
                uint8_t held[64]; /* keeps the compiler from making this loop a call */
                memcpy(held, from + row * from_row + i * from_step, piece);
                memcpy(to + row * to_row + i * to_step, held, piece);
            }
            if (adjacent) memcpy(to + row * to_row + last, from + row * from_row + last, piece);
        }
    }
}

CPU_INLINE void codec_copy_rows(const codec_copy *job) {
    size_t bytes = job->shape->columns * job->size;
    bool adjacent = job->to_strides.column == 1 && job->from_strides.column == 1;
    if (adjacent && bytes >= 64) {
        codec_copy_pieces(job, 64, true);
    } else if (adjacent && bytes >= 16) {
        codec_copy_pieces(job, 16, true);
    } else if (adjacent && bytes >= 8) {
        codec_copy_pieces(job, 8, true);
    } else if (job->size == 8) {
        codec_copy_pieces(job, 8, false);
    } else if (job->size == 4) {
        codec_copy_pieces(job, 4, false);
    } else if (job->size == 2) {
        codec_copy_pieces(job, 2, false);
    } else {
        codec_copy_pieces(job, 1, false);
    }
}

CPU_VARIANTS(void, codec_copy_rows, (const codec_copy *job), codec_copy_rows(job))

/* Rows that follow each other on both sides are copied as one. */
static void codec_run_copy(cpu_isa isa, codec_copy job) {
    static void (*const copiers[])(const codec_copy *) = CPU_TABLE(codec_copy_rows);
    codec_shape shape = *job.shape;
    if (job.to_strides.column == 1 && job.to_strides.row == shape.columns &&
        job.from_strides.column == 1 && job.from_strides.row == shape.columns) {
        shape = (codec_shape){shape.planes, 1, shape.rows * shape.columns};
    }
    job.shape = &shape;
    copiers[isa](&job);
}

/* A box whose first axis is a few channels that lie side by side, so that vectors can weave them.
 * It falls into lines of adjacent cells. */
typedef struct codec_weft {
    size_t channels;
    size_t lines;
    size_t length; /* of a line, in each channel */
} codec_weft;

static bool codec_find_weft(const codec_layout *layout, size_t size, const void *dense,
                            const void *box, codec_weft *out) {
    const codec_shape *shape = &layout->shape;
    bool is_flat = shape->planes == 1;
    size_t channels = is_flat ? shape->rows : shape->planes;
    size_t rows = is_flat ? 1 : shape->rows;
    bool rows_touch = layout->strides.row == shape->columns * channels;
    *out = rows_touch ? (codec_weft){channels, 1, rows * shape->columns}
                      : (codec_weft){channels, rows, shape->columns};
    return layout->strides.column == channels && channels >= 2 && channels <= WEAVE_MAX_FIELDS &&
           (is_flat ? layout->strides.row : layout->strides.plane) == 1 &&
           ((uintptr_t)dense | (uintptr_t)box) % size == 0;
}

void codec_gather(cpu_isa isa, const codec_layout *layout, size_t size, const void *box,
                  void *dense) {
    const codec_shape *shape = &layout->shape;
    codec_weft weft;
    if (!codec_find_weft(layout, size, dense, box, &weft)) {
        codec_run_copy(isa, (codec_copy){shape, size, dense, codec_dense_strides(shape), box,
                                         layout->strides});
        return;
    }
    for (size_t line = 0; line < weft.lines; line++) {
        void *parts[WEAVE_MAX_FIELDS];
        for (size_t channel = 0; channel < weft.channels; channel++) {
            parts[channel] = (uint8_t *)dense + (channel * weft.lines + line) * weft.length * size;
        }
        weave_apart(isa, parts, (int)weft.channels, size, weft.length,
                    (const uint8_t *)box + line * layout->strides.row * size);
    }
}

void codec_scatter(cpu_isa isa, const codec_layout *layout, size_t size, const void *dense,
                   void *box) {
    const codec_shape *shape = &layout->shape;
    codec_weft weft;
    if (!codec_find_weft(layout, size, dense, box, &weft)) {
        codec_run_copy(isa, (codec_copy){shape, size, box, layout->strides, dense,
                                         codec_dense_strides(shape)});
        return;
    }
    for (size_t line = 0; line < weft.lines; line++) {
        const void *parts[WEAVE_MAX_FIELDS];
        for (size_t channel = 0; channel < weft.channels; channel++) {
            parts[channel] =
                (const uint8_t *)dense + (channel * weft.lines + line) * weft.length * size;
        }
        weave(isa, parts, (int)weft.channels, size, weft.length,
              (uint8_t *)box + line * layout->strides.row * size);
    }
}

void codec_repeat_row(cpu_isa isa, const codec_layout *layout, size_t size, const void *row,
                      void *box) {
    codec_run_copy(isa, (codec_copy){&layout->shape, size, box, layout->strides, row, {0, 0, 1}});
}
