/* adopt.c: imports each file's array without its cells, which makes the checks and conversions of
 * an appending import and leaves the joined schema and coordinates. The index says where the cells
 * of each have gone.
 *
 * Arrays whose domains do not overlap, as those of a split, are instead left where they are. */
#include "adopt.h"

#include "../array/stored.h"
#include "../catalog/schema.h"
#include "transfer.h"

#include <math.h>
#include <stdlib.h>

typedef struct adopt_member {
    const char *path;
    size_t position; /* as given */
    double key;      /* where it starts on the axis that grows, or NaN */
    shard_entry entry;
} adopt_member;

typedef struct adopt_job {
    array_txn txn;
    arena *a;
    shard_set *set;
    const char *along;
    adopt_member *members;
    size_t count;
    transfer_order order;
    box whole; /* of arrays that are left where they are */
} adopt_job;

typedef int (*adopt_visitor)(worker *w, adopt_job *job, arena *a, adopt_member *member,
                             const stored_array *array);

static int adopt_visit_all(worker *w, adopt_job *job, adopt_visitor visit) {
    int rc = ARRAYDB_OK;
    for (size_t i = 0; i < job->count && rc == ARRAYDB_OK; i++) {
        adopt_member *member = &job->members[i];
        scratch_mark mark = scratch_save(w);
        arena a = {0};
        array_txn file;
        stored_array array;
        rc = shard_visit_file(w, &a, member->path, &file);
        if (rc == ARRAYDB_OK) rc = stored_open(w, file, &a, member->entry.object, &array);
        if (rc == ARRAYDB_OK) rc = visit(w, job, &a, member, &array);
        if (rc != ARRAYDB_OK) worker_add_context(w, "cannot adopt '%s'", member->path);
        if (rc == ARRAYDB_OK) rc = worker_check_interrupt(w);
        arena_free(w, &a);
        scratch_restore(w, mark);
    }
    return rc;
}

/* ---- The survey ---- */

static int adopt_survey(worker *w, adopt_job *job, arena *a, adopt_member *member,
                        const stored_array *array) {
    int rc = shard_survey(w, job->a, array->txn, SHARD_ARRAY, &member->entry);
    if (rc != ARRAYDB_OK) return rc;
    return transfer_find_key(w, a, &array->view, job->along, &job->order, &member->key);
}

static int adopt_compare(const void *first, const void *second) {
    const adopt_member *a = first;
    const adopt_member *b = second;
    if (a->key != b->key) return a->key < b->key ? -1 : 1;
    return a->position < b->position ? -1 : 1;
}

static void adopt_sort(adopt_job *job) {
    for (size_t i = 0; i < job->count; i++) {
        if (isnan(job->members[i].key)) return;
        if (job->order.runs_down) job->members[i].key = -job->members[i].key;
    }
    qsort(job->members, job->count, sizeof *job->members, adopt_compare);
}

static bool adopt_lie_apart(adopt_job *job) {
    job->whole = job->members[0].entry.cells;
    for (size_t i = 0; i < job->count; i++) {
        const box *cells = &job->members[i].entry.cells;
        if (cells->rank != job->whole.rank || box_is_empty(cells)) return false;
        for (size_t before = 0; before < i; before++) {
            box both;
            if (box_intersect(cells, &job->members[before].entry.cells, &both)) return false;
        }
        box_include(&job->whole, cells);
    }
    return job->count > 1;
}

/* ---- One after another ---- */

static int adopt_append(worker *w, adopt_job *job, arena *a, adopt_member *member,
                        const stored_array *array) {
    shard_set *set = job->set;
    arraydb_import_options options = {.append = set->count > 0, .along = job->along};
    view hollow;
    view line;
    stored_array joined;
    int rc = shard_hollow(w, a, &array->view, &hollow);
    if (rc == ARRAYDB_OK) rc = transfer_store(w, a, job->txn, set->name, &hollow, &options);
    if (rc == ARRAYDB_OK) rc = stored_open(w, job->txn, a, set->name, &joined);
    if (rc == ARRAYDB_OK)
        rc = transfer_growing_axis(w, a, &joined.view, job->along, &line, &set->axis);
    if (rc != ARRAYDB_OK) return rc;
    const box *whole = &joined.view.schema.domain;
    const box *own = &array->view.schema.domain;
    shard_entry *e = &member->entry;
    set->rank = whole->rank;
    set->width = joined.view.schema.field_count;
    e->cells = *whole;
    for (int axis = 0, own_axis = 0; axis < whole->rank; axis++) {
        bool is_added = axis == set->axis && own->rank < whole->rank;
        e->shift[axis] = whole->hi[axis] - (is_added ? 0 : own->hi[own_axis]);
        e->cells.lo[axis] = e->shift[axis] + (is_added ? 0 : own->lo[own_axis++]);
    }
    set->entries[set->count++] = *e;
    return ARRAYDB_OK;
}

/* ---- Side by side ---- */

static bool adopt_same_text(const char *a, const char *b) {
    return strcmp(a ? a : "", b ? b : "") == 0;
}

/* Takes the listed coordinates that the whole lacks so far. The others must agree. */
static int adopt_merge_coordinates(worker *w, const adopt_job *job, arena *a, const view *v,
                                   int axis) {
    const box *line = &v->coordinates[axis]->domain;
    size_t count = (size_t)box_cells(line);
    double *ours = arena_allocate(w, a, size_multiply(box_cells(line), 2 * sizeof *ours));
    if (!ours) return ARRAYDB_NOMEM;
    double *theirs = ours + count;
    stored_array whole;
    int rc = stored_open(w, job->txn, a, job->set->name, &whole);
    if (rc == ARRAYDB_OK) {
        rc = source_read(w, whole.view.coordinates[axis], line, &(cell_buffer){.values = ours});
    }
    if (rc == ARRAYDB_OK)
        rc = source_read(w, v->coordinates[axis], line, &(cell_buffer){.values = theirs});
    for (size_t i = 0; i < count && rc == ARRAYDB_OK; i++) {
        if (isnan(ours[i]) || ours[i] == theirs[i]) continue;
        return worker_fail(w, ARRAYDB_ERROR, "axis %d has %.15g where another file has %.15g", axis,
                           theirs[i], ours[i]);
    }
    if (rc != ARRAYDB_OK) return rc;
    return array_write_coordinates(w, job->txn, job->set->name, axis, v->coordinates[axis]);
}

static int adopt_in_place(worker *w, adopt_job *job, arena *a, adopt_member *member,
                          const stored_array *array) {
    shard_set *set = job->set;
    arraydb_schema schema = array->view.schema;
    schema.domain = job->whole;
    schema.pyramid_axes = 0;
    stored_array whole;
    int rc = set->count == 0 ? array_create(w, job->txn, set->name, &schema) : ARRAYDB_OK;
    if (rc == ARRAYDB_OK) rc = stored_open(w, job->txn, a, set->name, &whole);
    if (rc == ARRAYDB_OK) rc = transfer_match(w, a, &whole.view.schema, &schema);
    for (int axis = 0; axis < schema.domain.rank && rc == ARRAYDB_OK; axis++) {
        const arraydb_axis *own = &whole.view.schema.axes[axis];
        const arraydb_axis *given = &schema.axes[axis];
        if (own->coordinates != given->coordinates || own->origin != given->origin ||
            own->step != given->step || !adopt_same_text(own->name, given->name) ||
            !adopt_same_text(own->units, given->units) ||
            !adopt_same_text(own->calendar, given->calendar)) {
            return worker_fail(w, ARRAYDB_ERROR,
                               "its axis %d is not that of the first file; --by AXIS joins the "
                               "files along one",
                               axis);
        }
        if (array->view.coordinates[axis])
            rc = adopt_merge_coordinates(w, job, a, &array->view, axis);
    }
    set->method = "tiles";
    set->rank = schema.domain.rank;
    set->width = schema.field_count;
    set->entries[set->count++] = member->entry;
    return rc;
}

/* ---- The whole job ---- */

/* Later files go on along the same axis, which a number names whatever the files call it. */
static int adopt_recall_axis(worker *w, adopt_job *job) {
    arraydb_schema *schema = NULL;
    int rc = array_describe(w, job->txn, job->set->name, &schema);
    if (rc != ARRAYDB_OK) return rc;
    const char *name = schema->axes[job->set->axis].name;
    job->along = name ? arena_text(w, job->a, name) : arena_format(w, job->a, "%d", job->set->axis);
    memory_free(w, schema);
    return job->along ? ARRAYDB_OK : ARRAYDB_NOMEM;
}

static int adopt_run(worker *w, adopt_job *job) {
    bool is_free = !job->along;
    int rc = adopt_visit_all(w, job, adopt_survey);
    if (rc != ARRAYDB_OK) return rc;
    bool stays = is_free && adopt_lie_apart(job);
    if (!stays) adopt_sort(job);
    rc = adopt_visit_all(w, job, stays ? adopt_in_place : adopt_append);
    return rc == ARRAYDB_OK ? shard_adoption_finish(w, job->txn, job->set) : rc;
}

static int adopt_list_members(worker *w, adopt_job *job, const shard_adoption *adoption) {
    job->members = arena_allocate(w, job->a, job->count * sizeof *job->members);
    if (!job->members) return ARRAYDB_NOMEM;
    for (size_t i = 0; i < job->count; i++) {
        adopt_member *member = &job->members[i];
        member->position = i;
        member->path = adoption ? adoption->paths[i] : shard_path(w, job->a, job->set, i);
        if (!member->path) return ARRAYDB_NOMEM;
        member->entry.object = adoption ? adoption->object : job->set->entries[i].object;
        member->entry.path = shard_stored_path(w, job->a, job->set, member->path);
        if (!member->entry.path) return ARRAYDB_NOMEM;
    }
    return ARRAYDB_OK;
}

int adopt_arrays(worker *w, array_txn txn, const shard_adoption *adoption) {
    arena a = {0};
    adopt_job job = {.txn = txn, .a = &a, .along = adoption->by, .count = adoption->count};
    int rc = shard_adoption_start(w, txn, &a, SHARD_ARRAY, adoption, &job.set);
    if (rc == ARRAYDB_OK && job.set->count > 0) {
        rc = job.along ? worker_fail(w, ARRAYDB_ERROR, "--by is for the first files of an array")
                       : adopt_recall_axis(w, &job);
        if (rc == ARRAYDB_OK) rc = array_set_shards(w, txn, adoption->name, (span){NULL, 0});
    }
    if (rc == ARRAYDB_OK) rc = adopt_list_members(w, &job, adoption);
    if (rc == ARRAYDB_OK) rc = adopt_run(w, &job);
    arena_free(w, &a);
    return rc;
}

int adopt_again(worker *w, array_txn txn, arena *a, shard_set *set) {
    adopt_job job = {.txn = txn, .a = a, .set = set, .count = set->count};
    arraydb_schema *old = NULL;
    int rc = array_describe(w, txn, set->name, &old);
    if (rc == ARRAYDB_OK) rc = adopt_recall_axis(w, &job);
    if (rc == ARRAYDB_OK) rc = adopt_list_members(w, &job, NULL);
    if (rc == ARRAYDB_OK) rc = array_drop(w, txn, set->name);
    set->count = 0;
    if (rc == ARRAYDB_OK) rc = adopt_run(w, &job);
    arraydb_schema *fresh = NULL;
    if (rc == ARRAYDB_OK) rc = array_describe(w, txn, set->name, &fresh);
    for (int i = 0; rc == ARRAYDB_OK && i < old->attribute_count; i++) {
        if (schema_attribute(fresh, old->attributes[i].name)) continue;
        rc = array_set_attribute(w, txn, set->name, &old->attributes[i]);
    }
    memory_free(w, fresh);
    memory_free(w, old);
    return rc;
}
