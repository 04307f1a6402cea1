/* fuzz_codec.c: any bytes as a block. What decodes must survive encoding on any instruction set. */
#include "harness.h"

#include "../codec_sample.h"

#define SEED_COUNT 400
#define SEED_MOST_BYTES 2000

/* An input is this, and then a block. */
typedef struct block_head {
    double scale;
    double offset;
    uint16_t extents[3]; /* each less 1 */
    uint8_t type;        /* less ARRAYDB_BOOL */
    uint8_t isa;
} block_head;

typedef struct block_cells {
    codec_cells cells;
    size_t count;
} block_cells;

static runtime rt;

static void *allocate(size_t size) {
    void *memory = calloc(1, size);
    harness_require(memory);
    return memory;
}

/* Of the exact size, so that the sanitizer sees any step outside. */
static block_cells make_cells(const codec_format *format) {
    size_t count = sample_count(format);
    uint8_t *nulls = type_is_float(format->type) ? NULL : allocate(count);
    codec_cells cells = {allocate(count * type_size(format->type)), nulls, format->columns,
                         (size_t)format->rows * format->columns};
    return (block_cells){cells, count};
}

static void free_cells(const block_cells *block) {
    free(block->cells.values);
    free(block->cells.nulls);
}

static void add_sample(const sample *s) {
    const codec_format *format = &s->format;
    block_cells block = make_cells(format);
    size_t cell_size = type_size(format->type);
    for (size_t i = 0; i < block.count; i++) {
        memcpy((uint8_t *)block.cells.values + i * cell_size, &s->cells.bits[i], cell_size);
        if (block.cells.nulls) block.cells.nulls[i] = s->cells.nulls[i];
    }
    block_head head = {format->scale, format->offset,
                       .extents = {(uint16_t)(format->planes - 1), (uint16_t)(format->rows - 1),
                                   (uint16_t)(format->columns - 1)},
                       .type = (uint8_t)(format->type - ARRAYDB_BOOL)};
    uint8_t *seed = memcpy(allocate(sizeof head + codec_bound(format)), &head, sizeof head);
    size_t size = 0;
    int rc = codec_encode(&rt.caller, format, &block.cells, seed + sizeof head, &size);
    if (rc == ARRAYDB_OK && size <= SEED_MOST_BYTES) harness_add_seed(seed, sizeof head + size);
    free(seed);
    free_cells(&block);
}

void fuzz_make_seeds(void) {
    runtime_init(&rt, NULL, arraydb_default_os());
    static sample s;
    test_random random = {1};
    for (int i = 0; i < SEED_COUNT; i++) {
        sample_make(&random, (arraydb_type)(ARRAYDB_BOOL + i % ARRAYDB_FLOAT64), &s);
        add_sample(&s);
    }
}

static int decode(const codec_format *format, span bytes, const block_cells *block) {
    uint8_t *padded = memcpy(allocate(bytes.size + CODEC_PADDING), bytes.bytes, bytes.size);
    int rc = codec_decode(&rt.caller, format, (span){padded, bytes.size}, &block->cells);
    free(padded);
    return rc;
}

static void check_round_trip(const codec_format *format, const block_cells *block) {
    uint8_t *bytes = allocate(codec_bound(format));
    block_cells again = make_cells(format);
    size_t size = 0;
    harness_require(codec_encode(&rt.caller, format, &block->cells, bytes, &size) == ARRAYDB_OK);
    rt.isa = (cpu_isa)((rt.isa + 1) % (cpu_detect() + 1));
    harness_require(decode(format, (span){bytes, size}, &again) == ARRAYDB_OK);
    size_t value_size = block->count * type_size(format->type);
    harness_require(memcmp(again.cells.values, block->cells.values, value_size) == 0);
    harness_require(!again.cells.nulls ||
                    memcmp(again.cells.nulls, block->cells.nulls, block->count) == 0);
    free_cells(&again);
    free(bytes);
}

void fuzz_run(span input) {
    block_head head;
    if (input.size <= sizeof head) return;
    memcpy(&head, input.bytes, sizeof head);
    codec_format format = {(arraydb_type)(ARRAYDB_BOOL + head.type % ARRAYDB_FLOAT64),
                           head.extents[0] + 1U,
                           head.extents[1] + 1U,
                           head.extents[2] + 1U,
                           head.scale,
                           head.offset};
    if (sample_count(&format) > CODEC_MAX_CELLS) return;
    rt.isa = (cpu_isa)(head.isa % (cpu_detect() + 1));
    block_cells block = make_cells(&format);
    int rc = decode(&format, (span){input.bytes + sizeof head, input.size - sizeof head}, &block);
    harness_require(rc == ARRAYDB_OK || rc == ARRAYDB_CORRUPT);
    if (rc == ARRAYDB_OK) check_round_trip(&format, &block);
    free_cells(&block);
}
