/* wildcard.c: expands patterns with the platform's glob(). */
#include "wildcard.h"

#include "../base/os.h"

#include <stdlib.h>

#ifdef _WIN32

static int wildcard_add_matches(worker *w, arena *a, const char *pattern, buffer *list) {
    (void)a;
    (void)list;
    return worker_fail(w, ARRAYDB_CANTOPEN, "there is no file '%s', and Windows takes no patterns",
                       pattern);
}

#else

#include <glob.h>

#define WILDCARD_DIGITS "0123456789"

static int wildcard_compare(const void *first, const void *second) {
    const char *const names[] = {*(const char *const *)first, *(const char *const *)second};
    const char *a = names[0];
    const char *b = names[1];
    while (*a && *b) {
        if (!strchr(WILDCARD_DIGITS, *a) || !strchr(WILDCARD_DIGITS, *b)) {
            if (*a != *b) break;
            a++;
            b++;
            continue;
        }
        a += strspn(a, "0");
        b += strspn(b, "0");
        size_t a_digits = strspn(a, WILDCARD_DIGITS);
        size_t b_digits = strspn(b, WILDCARD_DIGITS);
        if (a_digits != b_digits) return a_digits < b_digits ? -1 : 1;
        int order = memcmp(a, b, a_digits);
        if (order != 0) return order;
        a += a_digits;
        b += b_digits;
    }
    return *a != *b ? (uint8_t)*a - (uint8_t)*b : strcmp(names[0], names[1]);
}

static int wildcard_add_matches(worker *w, arena *a, const char *pattern, buffer *list) {
    glob_t found = {0};
    int status = glob(pattern, GLOB_NOSORT, NULL, &found);
    int rc = ARRAYDB_OK;
    if (status == 0) {
        qsort((void *)found.gl_pathv, found.gl_pathc, sizeof *found.gl_pathv, wildcard_compare);
    } else if (status == GLOB_NOSPACE) {
        rc = worker_fail(w, ARRAYDB_NOMEM, "out of memory");
    } else {
        rc = worker_fail(w, ARRAYDB_CANTOPEN, "no file matches '%s'", pattern);
    }
    for (size_t i = 0; rc == ARRAYDB_OK && i < found.gl_pathc; i++) {
        const char *path = arena_text(w, a, found.gl_pathv[i]);
        if (!path) rc = ARRAYDB_NOMEM;
        buffer_append(w, list, (const void *)&path, sizeof path);
    }
    globfree(&found);
    return rc;
}

#endif

static bool wildcard_is_pattern(worker *w, const char *path) {
    if (!strpbrk(path, "*?[")) return false;
    os_file file = {0};
    bool exists = os_open(w, path, 0, &file) == ARRAYDB_OK;
    os_close(&file);
    return !exists;
}

int wildcard_expand(worker *w, arena *a, const char *const *paths, size_t count,
                    wildcard_list *out) {
    buffer list = {0};
    int rc = ARRAYDB_OK;
    *out = (wildcard_list){0};
    for (size_t i = 0; i < count && rc == ARRAYDB_OK; i++) {
        if (wildcard_is_pattern(w, paths[i])) {
            rc = wildcard_add_matches(w, a, paths[i], &list);
        } else {
            buffer_append(w, &list, (const void *)&paths[i], sizeof paths[i]);
        }
    }
    if (rc == ARRAYDB_OK) rc = buffer_status(&list);
    if (rc == ARRAYDB_OK) {
        out->paths = (const char *const *)arena_copy(w, a, list.bytes, list.size);
        out->count = list.size / sizeof *paths;
        if (!out->paths) rc = ARRAYDB_NOMEM;
    }
    buffer_free(w, &list);
    return rc;
}
