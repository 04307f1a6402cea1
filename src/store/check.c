/* check.c: reading a whole file, to verify it. */
#include "state.h"

#include "list.h"

#include <stdio.h>

/* A copy of the header that is being written looks bad for a moment. */
#define STORE_HEADER_PATIENCE_MILLISECONDS 2

struct store_checker {
    store_txn *txn;
    const store_check_hooks *hooks;
    rangemap accounted;
    store_usage usage;
    bool incomplete; /* something was unreadable, so bytes without an owner are to be expected */
    int verdict;     /* of the problem hook, which a visitor cannot then turn into a problem */
};

/* Passes damage on to the hook, and any other failure to the caller. */
static int store_report(worker *w, store_checker *checker, int rc) {
    if (checker->verdict != ARRAYDB_OK) return checker->verdict;
    if (rc != ARRAYDB_CORRUPT) return rc;
    char text[WORKER_MESSAGE_SIZE];
    memcpy(text, w->message, strlen(w->message) + 1);
    checker->verdict = checker->hooks->problem(w, checker->hooks->context, text);
    return checker->verdict;
}

static int store_report_unreadable(worker *w, store_checker *checker, int rc) {
    if (rc != ARRAYDB_OK) checker->incomplete = true;
    return store_report(w, checker, rc);
}

static int store_account(worker *w, store_checker *checker, uint64_t offset, uint64_t size,
                         uint64_t *total) {
    const btree *tree = &checker->txn->tree;
    int rc = pager_check_range(w, tree->pager, tree->end, offset, size);
    if (rc != ARRAYDB_OK || size == 0) return store_report(w, checker, rc);
    if (rangemap_overlaps(&checker->accounted, offset, size)) {
        rc = pager_damaged(w, tree->pager, "space has two owners, or is both used and free,",
                           offset);
        rc = store_report(w, checker, rc);
    }
    *total += size;
    if (rc != ARRAYDB_OK) return rc;
    return rangemap_set(w, &checker->accounted, (rangemap_entry){.offset = offset, .size = size});
}

static int store_account_extent(worker *w, store_checker *checker, store_extent extent,
                                uint64_t *total) {
    uint64_t born = space_birth_commit(extent.birth);
    if (born == 0 || born > checker->txn->snapshot) {
        int rc = pager_damaged(w, checker->txn->tree.pager, "an extent has an impossible birth",
                               extent.offset);
        rc = store_report(w, checker, rc);
        if (rc != ARRAYDB_OK) return rc;
    }
    return store_account(w, checker, extent.offset, extent.size, total);
}

int store_claim(worker *w, store_checker *checker, store_extent extent) {
    if (extent.size == 0) return ARRAYDB_OK;
    return store_account_extent(w, checker, extent, &checker->usage.owned);
}

static int store_account_tree(worker *w, store_checker *checker, page_ref ref, size_t size) {
    return store_account_extent(w, checker, page_ref_extent(ref, size), &checker->usage.tree);
}

static int store_check_page(worker *w, void *context, page_ref ref, const uint8_t *page) {
    (void)page;
    return store_account_tree(w, context, ref, STORE_PAGE_SIZE);
}

static int store_check_cell(worker *w, void *context, span cell) {
    store_checker *checker = context;
    const store_usage *usage = &checker->usage;
    double share = (double)(usage->tree + usage->owned + usage->unused) / (double)usage->size;
    int rc = worker_report_progress(w, BASE_MIN(share, 1));
    span value;
    if (rc == ARRAYDB_OK) rc = btree_value(w, &checker->txn->tree, cell, &value);
    if (rc == ARRAYDB_OK && page_cell_is_long(cell)) {
        size_t size;
        page_ref ref = page_cell_long_value(cell, &size);
        rc = store_account_tree(w, checker, ref, size);
    }
    if (rc == ARRAYDB_OK) {
        const store_check_hooks *hooks = checker->hooks;
        rc = hooks->visit(w, hooks->context, checker->txn, checker, page_cell_key(cell.bytes),
                          value);
    }
    return store_report_unreadable(w, checker, rc);
}

static int store_check_lost(worker *w, void *context, int rc, const btree_place *place) {
    (void)place;
    return store_report_unreadable(w, context, rc);
}

static int store_check_free_space(worker *w, store_checker *checker) {
    store *s = checker->txn->store;
    space sp = {.pager = &s->pager};
    int rc = space_log_load(w, &sp, &s->head);
    for (size_t i = 0; rc == ARRAYDB_OK && i < sp.log.page_count; i++) {
        rc = store_account_tree(w, checker, STORE_LIST_ITEMS(sp.log_pages, page_ref)[i],
                                STORE_PAGE_SIZE);
    }
    rangemap_entry entry = {0};
    while (rc == ARRAYDB_OK && rangemap_next(&sp.map, rangemap_end(&entry), &entry)) {
        rc = store_account(w, checker, entry.offset, entry.size, &checker->usage.unused);
    }
    space_destroy(w, &sp);
    return store_report_unreadable(w, checker, rc);
}

static int store_check_for_leaks(worker *w, store_checker *checker) {
    uint64_t end = checker->usage.size;
    int rc = ARRAYDB_OK;
    for (uint64_t at = META_HEADER_SIZE; at < end && rc == ARRAYDB_OK;) {
        rangemap_entry next = {.offset = end};
        rangemap_next(&checker->accounted, at, &next);
        if (next.offset > at) {
            char what[64];
            snprintf(what, sizeof what, "%" PRIu64 " bytes are neither used nor free",
                     next.offset - at);
            rc = store_report(w, checker, pager_damaged(w, checker->txn->tree.pager, what, at));
        }
        at = rangemap_end(&next);
    }
    return rc;
}

static int store_check_header(worker *w, store_checker *checker) {
    const os_file *file = &checker->txn->tree.pager->file;
    lock_patience patience = lock_patience_start(w, STORE_HEADER_PATIENCE_MILLISECONDS);
    unsigned valid = 0;
    int rc = ARRAYDB_OK;
    while (rc == ARRAYDB_OK) {
        meta_record record;
        meta_survey survey;
        rc = meta_read(w, file, &record, &survey);
        if (rc != ARRAYDB_OK) return store_report(w, checker, rc);
        valid |= survey.valid;
        if (survey.blank || valid == META_ALL_COPIES) return ARRAYDB_OK;
        rc = lock_pause(w, &patience);
    }
    if (rc != ARRAYDB_BUSY) return rc;
    for (int i = 0; i < META_COPIES; i++) {
        if (valid >> i & 1) continue;
        worker_notice(w,
                      "copy %d of the header of '%s' was spoiled by a crash or by damage; the next "
                      "commit mends it",
                      i + 1, file->path);
    }
    return ARRAYDB_OK;
}

int store_check(worker *w, store *s, const store_check_hooks *hooks, store_usage *usage) {
    store_checker checker = {.hooks = hooks};
    btree_visitor visitor = {&checker, store_check_page, store_check_cell, store_check_lost};
    int rc = store_begin(w, s, false, &checker.txn);
    checker.usage.size = s->head.size;
    if (rc == ARRAYDB_OK) rc = store_check_free_space(w, &checker);
    if (rc == ARRAYDB_OK) rc = store_check_header(w, &checker);
    if (rc == ARRAYDB_OK) rc = btree_walk(w, &checker.txn->tree, &visitor);
    if (rc == ARRAYDB_OK && !checker.incomplete) rc = store_check_for_leaks(w, &checker);
    if (usage) *usage = checker.usage;
    rangemap_free(w, &checker.accounted);
    store_end(w, checker.txn);
    return rc;
}
