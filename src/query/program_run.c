/* program_run.c: computing a box of a program.
 *
 * A stage does not mark its faulty cells, but fails the read. All cells of that window then count
 * as faulty. If one reaches the result, the box is halved, down to single cells: so only a cell
 * that the result needs gives an error. */
#include "program.h"

/* A long program takes shorter strips, so that its slots stay within this many bytes. */
#define PROGRAM_SLOT_BYTES (256 << 10)
#define PROGRAM_LEAST_STRIP 64

/* A box is cut if it needs this many cells of a window for each of its own, as a diagonal does. */
#define PROGRAM_MOST_WASTE 256

/* How many steps on strips pass between looks for an interruption. */
#define PROGRAM_STEPS_UNCHECKED 4096

/* No error: the box must be halved to learn whether it needs a stage's faulty cell. */
#define PROGRAM_IN_DOUBT (-1)

/* One box in progress. It lives in scratch memory. */
typedef struct program_run {
    const program *p;
    size_t strip_cells;
    cell_buffer *windows;
    program_walk *walks; /* for each step that is a leaf */
    strip_room *rooms;   /* for each slot */
    strip *results;      /* for each step */
    int *order;          /* the steps to take on each strip */
    int order_count;
    const box *box;
    bool *failed; /* for each window, once the read of any has failed; else NULL */
} program_run;

/* The caller's buffer, of which the first `done` cells are filled. */
typedef struct program_output {
    cell_buffer *cells;
    size_t done;
    const program_walk *places; /* of those cells, unless they are adjacent */
    program_rows *rows;         /* then those of the present strip */
} program_output;

box program_image(const affine *index, int rank, const box *b) {
    box image = {.rank = rank};
    for (int axis = 0; axis < rank; axis++) {
        affine_range(&index[axis], b, &image.lo[axis], &image.hi[axis]);
    }
    return image;
}

void program_window_box(const program_window *window, const box *b, box *out) {
    *out = program_image(window->index, window->stage->source.domain.rank, b);
    for (int axis = 0; axis < out->rank; axis++) {
        out->lo[axis] -= window->before[axis];
        out->hi[axis] += window->after[axis];
    }
}

/* Where the cells that a box reads at `index` lie in the memory that holds a window. */
static program_walk program_window_walk(const affine *index, const box *window, const box *b) {
    affine place = {0};
    int64_t stride = 1;
    for (int axis = window->rank - 1; axis >= 0; axis--) {
        affine from_corner = index[axis];
        from_corner.constant =
            (int64_t)((uint64_t)from_corner.constant - (uint64_t)window->lo[axis]);
        affine_add(&place, &from_corner, stride);
        stride *= box_extent(window, axis);
    }
    return program_walk_of(&place, b);
}

static int program_allocate(worker *w, program_run *run, size_t cells) {
    const program *p = run->p;
    const size_t cell_bytes = sizeof(number) + 2;
    size_t affordable = PROGRAM_SLOT_BYTES / cell_bytes / (size_t)p->slot_count;
    size_t length = BASE_MIN(BASE_MIN(affordable, STRIP_CELLS), cells);
    length = (length + PROGRAM_LEAST_STRIP) / PROGRAM_LEAST_STRIP * PROGRAM_LEAST_STRIP;
    run->strip_cells = length = BASE_MIN(length, STRIP_CELLS);
    run->windows = scratch_allocate(w, (size_t)p->window_count * sizeof *run->windows);
    run->walks = scratch_allocate(w, (size_t)p->step_count * sizeof *run->walks);
    run->results = scratch_allocate(w, (size_t)p->step_count * sizeof *run->results);
    run->order = scratch_allocate(w, (size_t)p->step_count * sizeof *run->order);
    run->rooms = scratch_allocate(w, (size_t)p->slot_count * sizeof *run->rooms);
    uint8_t *memory = scratch_allocate(w, (size_t)p->slot_count * length * cell_bytes);
    if (!run->windows || !run->walks || !run->results || !run->order || !run->rooms || !memory)
        return ARRAYDB_NOMEM;
    for (int slot = 0; slot < p->slot_count; slot++) {
        uint8_t *masks = memory + length * sizeof(number);
        run->rooms[slot] = (strip_room){memory, masks, masks + length};
        memory += length * cell_bytes;
    }
    return ARRAYDB_OK;
}

/* A step that is the same in the whole box is filled in once. One that is not needed is null. */
static int program_settle(worker *w, program_run *run, int i, number value, bool is_null,
                          size_t cells) {
    const program_step *step = &run->p->steps[i];
    size_t count = BASE_MIN(cells, run->strip_cells);
    strip_room room = run->rooms[step->slot];
    if (step->kind != NODE_CONSTANT) {
        room.values = scratch_allocate(w, count * sizeof(number));
        room.nulls = scratch_allocate(w, count);
        if (!room.values || !room.nulls) return ARRAYDB_NOMEM;
    }
    run->results[i] = strip_fill(step->node->type, value, is_null, room, count);
    if (step->failure) run->results[i].faults = memset(room.faults, 1, count);
    return ARRAYDB_OK;
}

/* Lists the steps that must run, last first. What only serves a settled step, or a branch that is
 * never taken, is left out. */
static int program_choose_steps(worker *w, program_run *run, const box *b) {
    enum {
        UNUSED,
        IGNORED,
        NEEDED
    };
    const program *p = run->p;
    program_facts *facts = NULL;
    uint8_t *uses = scratch_allocate(w, (size_t)p->step_count);
    if (!uses) return ARRAYDB_NOMEM;
    memset(uses, UNUSED, (size_t)p->step_count);
    uses[p->step_count - 1] = NEEDED;
    size_t cells = (size_t)box_cells(b);
    bool is_worth_it = p->consults_summaries && cells > 1;
    int rc = is_worth_it ? program_find_facts(w, p, b, &facts) : ARRAYDB_OK;
    for (int i = p->step_count - 1; i >= 0 && rc == ARRAYDB_OK; i--) {
        const program_step *step = &p->steps[i];
        bool is_null = true;
        if (uses[i] == UNUSED) continue;
        if (step->kind == NODE_CONSTANT) {
            rc = program_settle(w, run, i, step->value, step->is_null, cells);
        } else if (uses[i] == IGNORED || (facts && program_is_settled(&facts[i], &is_null))) {
            rc = program_settle(w, run, i, is_null ? (number){0} : facts[i].least, is_null, cells);
        } else {
            run->order[run->order_count++] = i;
            bool selects = facts && step->kind == NODE_APPLY && step->node->op == OPERATION_SELECT;
            int choice = selects ? program_choice(&facts[step->operands[0]]) : 0;
            for (int k = 0; step->kind == NODE_APPLY && k < 3; k++) {
                bool is_ignored = choice && k != choice && !(k == 0 && choice == 1);
                uint8_t *use = &uses[step->operands[k]];
                if (*use != NEEDED) *use = is_ignored ? IGNORED : NEEDED;
            }
        }
    }
    return rc;
}

static int program_start_leaf(worker *w, program_run *run, int i, const box *b) {
    const program_step *step = &run->p->steps[i];
    const program_window *window = &run->p->windows[step->window];
    cell_buffer *cells = &run->windows[step->window];
    box needed;
    program_window_box(window, b, &needed);
    run->walks[i] = program_window_walk(step->node->index, &needed, b);
    if (cells->values) return ARRAYDB_OK;
    int rc = cell_buffer_allocate(w, window->source->type, box_cells(&needed), cells);
    return rc == ARRAYDB_OK ? stage_read_padded(w, window->source, &needed, cells) : rc;
}

/* The cell that a leaf gives to a box of one cell, without the rest of its window. */
static int program_read_alone(worker *w, const program_run *run, int i, number *value,
                              bool *is_null) {
    const program_step *step = &run->p->steps[i];
    arraydb_type type = step->node->type;
    box place = program_image(step->node->index, step->node->count, run->box);
    cell_buffer cell;
    int rc = cell_buffer_allocate(w, type, 1, &cell);
    if (rc == ARRAYDB_OK)
        rc = stage_read_padded(w, run->p->windows[step->window].source, &place, &cell);
    if (rc != ARRAYDB_OK) return rc;
    *value = number_load(type, cell.values);
    *is_null = cell.has_nulls && cell.nulls[0];
    return ARRAYDB_OK;
}

/* Settles a leaf whose window could not be read. */
static int program_put_off_leaf(worker *w, program_run *run, int i) {
    size_t window_count = (size_t)run->p->window_count;
    size_t cells = (size_t)box_cells(run->box);
    uint8_t *faults = scratch_allocate(w, run->strip_cells);
    bool *failed = run->failed ? run->failed : scratch_allocate(w, window_count * sizeof *failed);
    if (!faults || !failed) return ARRAYDB_NOMEM;
    if (!run->failed) run->failed = memset(failed, 0, window_count * sizeof *failed);
    failed[run->p->steps[i].window] = true;
    run->windows[run->p->steps[i].window].values = NULL;
    number value = {0};
    bool is_null = true;
    int read = cells == 1 ? program_read_alone(w, run, i, &value, &is_null) : ARRAYDB_ERROR;
    if (read != ARRAYDB_OK && read != ARRAYDB_ERROR) return read;
    int rc = program_settle(w, run, i, value, is_null, cells);
    if (read == ARRAYDB_ERROR) run->results[i].faults = memset(faults, 1, run->strip_cells);
    return rc;
}

static int program_try_leaf(worker *w, program_run *run, int i) {
    int window = run->p->steps[i].window;
    bool has_failed = run->failed && run->failed[window];
    int rc = has_failed ? ARRAYDB_ERROR : program_start_leaf(w, run, i, run->box);
    bool puts_off = rc == ARRAYDB_ERROR && run->p->windows[window].puts_off_faults;
    return puts_off ? program_put_off_leaf(w, run, i) : rc;
}

static int program_start(worker *w, const program *p, const box *b, program_run *run) {
    *run = (program_run){.p = p, .box = b};
    int rc = program_allocate(w, run, (size_t)box_cells(b));
    if (rc != ARRAYDB_OK) return rc;
    memset(run->windows, 0, (size_t)p->window_count * sizeof *run->windows);
    rc = program_choose_steps(w, run, b);
    for (int k = run->order_count - 1; k >= 0 && rc == ARRAYDB_OK; k--) {
        int i = run->order[k];
        if (p->steps[i].kind == NODE_INDEX)
            run->walks[i] = program_walk_of(p->steps[i].node->index, b);
        if (p->steps[i].kind == NODE_CELLS) rc = program_try_leaf(w, run, i);
    }
    return rc;
}

static inline void program_do_step(program_run *run, int i, size_t first, size_t count) {
    const program_step *step = &run->p->steps[i];
    strip *results = run->results;
    const strip_room *room = &run->rooms[step->slot];
    if (step->kind == NODE_APPLY) {
        const strip *const operands[3] = {&results[step->operands[0]], &results[step->operands[1]],
                                          &results[step->operands[2]]};
        strip_apply(&step->operation, operands, room, count, &results[i]);
    } else if (step->kind == NODE_CELLS) {
        const cell_buffer *window = &run->windows[step->window];
        if (!window->values) return; /* it was put off */
        const program_walk *walk = &run->walks[i];
        size_t size = type_size(step->node->type);
        results[i] = (strip){program_gather(walk, window->values, size, first, count, room->values),
                             NULL, NULL};
        if (window->has_nulls) {
            results[i].nulls = program_gather(walk, window->nulls, 1, first, count, room->nulls);
        }
    } else if (step->kind == NODE_INDEX) {
        program_count_off(&run->walks[i], first, count, room->values);
        results[i] = (strip){.values = room->values};
    }
}

/* The operand that a step's fault came from, in a run of one cell; or -1 if it is its own. */
static int program_faulty_operand(const program_run *run, const program_step *step) {
    if (step->kind != NODE_APPLY) return -1;
    const strip *first = &run->results[step->operands[0]];
    if (step->node->op == OPERATION_SELECT && !first->faults) {
        bool chosen = *(const uint8_t *)first->values && !(first->nulls && *first->nulls);
        return step->operands[chosen ? 1 : 2];
    }
    for (int i = 0; i < step->node->count; i++) {
        if (run->results[step->operands[i]].faults) return step->operands[i];
    }
    return -1;
}

/* Computes the faulty cell again, alone, to find the step at which its fault began. */
static int program_report_fault(worker *w, program_run *run, size_t cell) {
    const program *p = run->p;
    if (run->failed && box_cells(run->box) > 1) return PROGRAM_IN_DOUBT;
    int *origins = scratch_allocate(w, (size_t)p->step_count * sizeof *origins);
    if (!origins) return ARRAYDB_NOMEM;
    for (int i = 0; i < p->step_count; i++) {
        origins[i] = i;
    }
    for (int k = run->order_count - 1; k >= 0; k--) {
        int i = run->order[k];
        program_do_step(run, i, cell, 1);
        int from = program_faulty_operand(run, &p->steps[i]);
        if (from >= 0) origins[i] = origins[from];
    }
    const program_step *cause = &p->steps[origins[p->step_count - 1]];
    if (cause->kind == NODE_CELLS) { /* reading it again gives the message */
        int rc = program_read_alone(w, run, (int)(cause - p->steps), &(number){0}, &(bool){0});
        return rc == ARRAYDB_OK ? worker_fail(w, ARRAYDB_ERROR, "an operand could not be read")
                                : rc;
    }
    worker_describe(w, "%s", cause->failure ? cause->failure : cause->node->fault);
    if (cause->failure) {
        w->error_offset = cause->failure_offset;
    } else {
        syntax_locate(w, cause->node->at);
    }
    return ARRAYDB_ERROR;
}

static void program_emit(program_output *out, const strip *result, size_t size, size_t count) {
    cell_buffer *cells = out->cells;
    uint8_t *place = (uint8_t *)cells->values + out->done * size;
    if (out->places) {
        const uint8_t *from = result->values;
        for (size_t i = 0; i < out->rows->count; i++) {
            memcpy(out->rows->pieces[i].start, from, out->rows->pieces[i].size);
            from += out->rows->pieces[i].size;
        }
    } else if (result->values != place) {
        memcpy(place, result->values, count * size);
    }
    if (result->nulls) {
        if (!cells->has_nulls) memset(cells->nulls, 0, out->done);
        memcpy(cells->nulls + out->done, result->nulls, count);
        cells->has_nulls = true;
    } else if (cells->has_nulls) {
        memset(cells->nulls + out->done, 0, count);
    }
    out->done += count;
}

static int program_run_box(worker *w, const program *p, const box *b, program_output *out) {
    program_run run;
    int rc = program_start(w, p, b, &run);
    size_t cells = (size_t)box_cells(b);
    size_t size = type_size(p->source.type);
    int last = p->step_count - 1;
    int unchecked = 0;
    for (size_t first = 0; first < cells && rc == ARRAYDB_OK; first += run.strip_cells) {
        size_t count = BASE_MIN(run.strip_cells, cells - first);
        if (out->places) {
            program_find_rows(out->places, out->cells->values, size, out->done, count, out->rows);
        } else if (run.order_count > 0) {
            run.rooms[p->steps[last].slot].values =
                (uint8_t *)out->cells->values + out->done * size;
        }
        for (int k = run.order_count - 1; k >= 0; k--) {
            program_do_step(&run, run.order[k], first, count);
        }
        const strip *result = &run.results[last];
        if (result->faults) {
            const uint8_t *fault = memchr(result->faults, 1, count);
            return program_report_fault(w, &run, first + (size_t)(fault - result->faults));
        }
        program_emit(out, result, size, count);
        unchecked += p->step_count;
        if (unchecked < PROGRAM_STEPS_UNCHECKED) continue;
        unchecked = 0;
        rc = worker_check_interrupt(w);
    }
    return rc;
}

static bool program_should_cut(const worker *w, const program *p, const box *b) {
    uint64_t cells = box_cells(b);
    uint64_t bytes = 0;
    for (int i = 0; i < p->window_count; i++) {
        box window;
        program_window_box(&p->windows[i], b, &window);
        uint64_t needed = box_cells(&window);
        if (needed > SOURCE_TILE_CELLS / 16 && needed / PROGRAM_MOST_WASTE > cells)
            return cells > 1;
        bytes = size_add(bytes, size_multiply(needed, type_size(p->windows[i].source->type) + 1));
    }
    return cells > 1 && bytes > worker_budget(w) / 4;
}

/* Halves the box across its first long axis, so that the halves follow each other in the output. */
static int program_run_halves(worker *w, const program *p, const box *b, program_output *out) {
    if (!program_should_cut(w, p, b)) {
        scratch_mark mark = scratch_save(w);
        size_t done = out->done;
        int rc = program_run_box(w, p, b, out);
        scratch_restore(w, mark);
        if (rc != PROGRAM_IN_DOUBT) return rc == ARRAYDB_OK ? worker_check_interrupt(w) : rc;
        out->done = done;
    }
    int axis = 0;
    while (box_extent(b, axis) == 1) {
        axis++;
    }
    box half = *b;
    half.hi[axis] = b->lo[axis] + box_extent(b, axis) / 2 - 1;
    int rc = program_run_halves(w, p, &half, out);
    half.lo[axis] = half.hi[axis] + 1;
    half.hi[axis] = b->hi[axis];
    return rc == ARRAYDB_OK ? program_run_halves(w, p, &half, out) : rc;
}

static int program_read_part(worker *w, const source *s, const box *b, cell_buffer *out) {
    out->has_nulls = false;
    program_output output = {.cells = out};
    return program_run_halves(w, (const program *)s, b, &output);
}

static bool program_is_about_a_tile(const source *s, const box *b) {
    return box_cells(b) <= 2 * BASE_MAX(grid_tile_cells(&s->tiles, &s->domain), SOURCE_TILE_CELLS);
}

int program_read(worker *w, const source *s, const box *b, cell_buffer *out) {
    return program_is_about_a_tile(s, b) ? program_read_part(w, s, b, out)
                                         : stage_read_by_tile(w, s, b, program_read_part, out);
}

/* A large result is not in the cache, so its memory is fetched while each strip is computed. */
int program_place(worker *w, const source *s, const box *b, const box *frame, cell_buffer *out) {
    affine same[ARRAYDB_MAX_RANK];
    for (int axis = 0; axis < b->rank; axis++) {
        same[axis] = affine_variable(axis, 0);
    }
    program_walk places = program_window_walk(same, frame, b);
    out->has_nulls = false;
    if (places.stride[places.rank - 1] == 1 &&
        places.extent[places.rank - 1] >= PROGRAM_LEAST_PLACED_ROW &&
        program_is_about_a_tile(s, b)) {
        program_rows rows;
        program_output output = {.cells = out, .places = &places, .rows = &rows};
        return program_run_halves(w, (const program *)s, b, &output);
    }
    scratch_mark mark = scratch_save(w);
    cell_buffer cells;
    int rc = cell_buffer_allocate(w, s->type, box_cells(b), &cells);
    if (rc == ARRAYDB_OK) rc = program_read(w, s, b, &cells);
    if (rc == ARRAYDB_OK) box_copy(b, type_size(s->type), b, cells.values, frame, out->values);
    scratch_restore(w, mark);
    return rc;
}
