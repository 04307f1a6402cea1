/* block.c: the start of the work on a block, in either direction. */
#include "block.h"

int codec_block_start(worker *w, const codec_format *format, const codec_cells *cells,
                      codec_block *block) {
    block->format = format;
    block->isa = w->runtime->isa;
    block->size = type_size(format->type);
    block->kernels = codec_kernels_for(block->isa, block->size);
    codec_arrange(format, cells, &block->layout);
    assert(block->layout.count >= 1 && block->layout.count <= CODEC_MAX_CELLS);
    block->groups = codec_groups(block->layout.count);
    block->flags = 0;
    block->form = CODEC_FORM_BITS;
    block->exponent = 0;
    block->mask.nulls = 0;

    size_t group_size = CODEC_GROUP * block->kernels->size;
    size_t array_size = codec_lanes_room(block->layout.count, block->kernels->size);
    size_t row_size = (codec_groups(block->layout.shape.columns) + 1) * group_size;
    uint8_t *memory = scratch_allocate(w, 3 * array_size + CODEC_SLACK + row_size);
    if (!memory) return ARRAYDB_NOMEM;
    block->values = memory + CODEC_SLACK;
    block->spare = memory + CODEC_SLACK + array_size;
    block->extra = memory + CODEC_SLACK + 2 * array_size;
    block->row = memory + CODEC_SLACK + 3 * array_size;
    return ARRAYDB_OK;
}
