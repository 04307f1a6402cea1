/* settle.c: a run is merged with all later ones once they weigh as much as it does. So there are
 * at most log2(rows) runs, and a row is rewritten at most as often. */
#include "settle.h"

#include "tail.h"

/* Small runs cost a query as much as large ones but little to rewrite, so they merge sooner. */
#define SETTLE_SMALL_SIZE ((uint64_t)2 << 20)
#define SETTLE_SMALL_FACTOR 4

/* The oldest run that is due, or the number of runs. */
static size_t settle_choose(const ledger *t) {
    size_t chosen = t->run_count;
    uint64_t later = 0;
    for (size_t i = t->run_count; i-- > 0;) {
        const ledger_run *run = &t->runs[i];
        uint64_t factor = run->size <= SETTLE_SMALL_SIZE ? SETTLE_SMALL_FACTOR : 1;
        if (run->size <= size_multiply(later, factor) || run->dead >= run->rows - run->dead) {
            chosen = i;
        }
        later = size_add(later, run->size);
    }
    return chosen;
}

static int settle_merge_from(worker *w, sorter *s, size_t first) {
    ledger *t = s->t;
    ledger_run merged;
    int rc = sorter_merge(w, s, t->runs + first, t->run_count - first, &merged);
    t->run_count = first;
    if (rc == ARRAYDB_OK && merged.rows > 0) t->runs[t->run_count++] = merged;
    return rc;
}

int settle_runs(worker *w, sorter *s) {
    int rc = ARRAYDB_OK;
    while (rc == ARRAYDB_OK && settle_choose(s->t) < s->t->run_count) {
        rc = settle_merge_from(w, s, settle_choose(s->t));
    }
    return rc == ARRAYDB_OK ? ledger_save(w, s->t) : rc;
}

static int settle_flush(worker *w, sorter *s) {
    ledger *t = s->t;
    int rc = tail_read(w, t, s->rows);
    if (rc == ARRAYDB_OK) rc = tail_clear(w, t);
    if (rc == ARRAYDB_OK) rc = sorter_finish(w, s, &t->runs[t->run_count]);
    if (rc == ARRAYDB_OK) t->run_count++;
    return rc;
}

int settle_add_run(worker *w, sorter *s) {
    int rc = settle_flush(w, s);
    return rc == ARRAYDB_OK ? settle_runs(w, s) : rc;
}

int settle_all(worker *w, sorter *s) {
    ledger *t = s->t;
    uint64_t last_run = t->last_run;
    int rc = t->tail_rows > 0 ? settle_flush(w, s) : ARRAYDB_OK;
    if (rc == ARRAYDB_OK && t->run_count > 0 && (t->run_count > 1 || t->runs[0].dead > 0)) {
        rc = settle_merge_from(w, s, 0);
    }
    return rc == ARRAYDB_OK && t->last_run != last_run ? ledger_save(w, t) : rc;
}
