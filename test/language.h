/* language.h: statements of the array language, with the answers that they must give. */
#ifndef TEST_LANGUAGE_H
#define TEST_LANGUAGE_H

#include "support.h"

/* The last statement's rows as the shell prints them: `|` between columns, a newline between
 * rows, but `null` for a null. Or "error: " and the message. It lives until the next call. */
const char *language_answer(arraydb *db, const char *text);

/* An answer that starts with "error: " need only be a part of the message. */
typedef struct language_case {
    const char *text;
    const char *answer;
} language_case;

/* Runs the cases in order on a new database: by default, and again with one thread and with
 * summaries and rewrites off. `prepare` may be NULL. */
void language_check(void (*prepare)(arraydb *db), const language_case *cases, size_t count);

#define LANGUAGE_CHECK(prepare, ...)                        \
    do {                                                    \
        static const language_case cases[] = {__VA_ARGS__}; \
        language_check(prepare, cases, BASE_COUNT(cases));  \
    } while (0)

#endif
