/* words.h: the keywords, names and numbers in a text of SQL. */
#ifndef SQL_WORDS_H
#define SQL_WORDS_H

#include "sql.h"

typedef struct sql_word {
    const char *start; /* after any quote; NULL at the end of the text */
    const char *end;
    char quote; /* the closing one, or 0 */
} sql_word;

/* Passes over strings, comments and punctuation, and moves *text past the word. */
INTERNAL sql_word sql_take_word(const char **text);

/* A word in quotes is never a keyword. */
INTERNAL bool sql_is_keyword(sql_word word, const char *keyword);

/* For sqlite3_free(). */
INTERNAL char *sql_spell_word(sql_word word);

#endif
