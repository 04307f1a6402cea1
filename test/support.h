/* support.h: what every test program starts with. */
#ifndef TEST_SUPPORT_H
#define TEST_SUPPORT_H

#include "../src/base/base.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include <cmocka.h>

/* Random numbers that are the same on every machine. */
typedef struct test_random {
    uint64_t state;
} test_random;

/* Seeds from ARRAYDB_TEST_SEED, or else 1, and prints the seed. */
test_random test_random_start(void);
uint64_t test_random_bits(test_random *random);
int64_t test_random_between(test_random *random, int64_t lo, int64_t hi);
double test_random_unit(test_random *random);

/* `usual` times ARRAYDB_TEST_SCALE, which lengthens the random tests for a soak. */
int test_rounds(int usual);

/* A path in a folder that is removed at exit, with no file at it. It lives until exit. */
const char *test_path(const char *name);

/* The path of a public file under ARRAYDB_TEST_DATA. Without that, the test is skipped. */
const char *test_data_path(const char *name);

#define assert_contains(text, part)                                                       \
    do {                                                                                  \
        const char *whole_text = (text);                                                  \
        if (!strstr(whole_text, part)) fail_msg("\"%s\" lacks \"%s\"", whole_text, part); \
    } while (0)

/* Fails with the handle's message. */
#define assert_ok(db, call)                                                      \
    do {                                                                         \
        if ((call) != ARRAYDB_OK) fail_msg("%s: %s", #call, arraydb_errmsg(db)); \
    } while (0)

#endif
