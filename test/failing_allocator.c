/* failing_allocator.c: malloc, with each block's size kept before it. */
#include "failing_allocator.h"

typedef union block_header {
    size_t size;
    max_align_t alignment;
} block_header;

static void *failing_allocate(void *context, size_t size) {
    failing_allocator *state = context;
    size_t call = ++state->calls;
    size_t fail_at = state->fail_at;
    if (fail_at != 0 && (call == fail_at || (call > fail_at && state->keeps_failing))) {
        state->failures++;
        return NULL;
    }
    block_header *header = malloc(sizeof *header + size);
    if (!header) return NULL;
    header->size = size;
    state->live_blocks++;
    size_t live = atomic_fetch_add(&state->live_bytes, size) + size;
    size_t peak = state->peak_bytes;
    while (live > peak && !atomic_compare_exchange_weak(&state->peak_bytes, &peak, live)) {
    }
    return header + 1;
}

static void failing_release(void *context, void *memory) {
    failing_allocator *state = context;
    block_header *header = (block_header *)memory - 1;
    state->live_blocks--;
    state->live_bytes -= header->size;
    free(header);
}

arraydb_allocator failing_allocator_table(failing_allocator *state) {
    return (arraydb_allocator){state, failing_allocate, failing_release};
}

void failing_allocator_arm(failing_allocator *state, size_t nth, bool keeps_failing) {
    state->failures = 0;
    state->keeps_failing = keeps_failing;
    state->fail_at = nth ? state->calls + nth : 0;
}
