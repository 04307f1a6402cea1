/* import_words.c: the options of .import, for the shell, for SQL and for any other host. */
#include "../base/base.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct import_words_option {
    const char *name;
    const char **text; /* where its value goes, if it takes one */
    int *flag;
} import_words_option;

#define IMPORT_WORDS_FAIL(command, ...) \
    ((void)snprintf((command)->error, sizeof(command)->error, __VA_ARGS__), ARRAYDB_ERROR)

static int import_words_srid(arraydb_import_command *command, const char *text) {
    char *end = NULL;
    long long code = strtoll(text, &end, 10);
    if (end == text || *end || code < -1 || code > INT_MAX) {
        return IMPORT_WORDS_FAIL(command, "--srid takes an EPSG code, or -1, not \"%s\"", text);
    }
    command->options.srid = code == 0 ? -1 : (int)code;
    return ARRAYDB_OK;
}

/* Moves the words that are not options to the front, and counts them as paths. */
static int import_words_options(char **words, int count, arraydb_import_command *command,
                                int *lists) {
    arraydb_import_options *o = &command->options;
    const char *srid = NULL;
    const import_words_option known[] = {
        {"--along", &o->along, NULL},
        {"--append", NULL, &o->append},
        {"--list", NULL, lists},
        {"--external", NULL, &o->external},
        {"--raw", &o->raw, NULL},
        {"--srid", &srid, NULL},
        {"--time", &o->time, NULL},
        {"--var", &o->variable, NULL},
        {"--where", &o->where, NULL},
        {"--layer", &o->variable, NULL},
        {"--x", &o->x, NULL},
        {"--y", &o->y, NULL},
        {"--encoding", &o->encoding, NULL},
        {"--decimal", &o->decimal, NULL},
        {"--dates", &o->dates, NULL},
    };
    for (int i = 0; i < count; i++) {
        if (strncmp(words[i], "--", 2) != 0) {
            words[command->path_count++] = words[i];
            continue;
        }
        const import_words_option *option = NULL;
        for (size_t k = 0; k < BASE_COUNT(known); k++) {
            if (strcmp(words[i], known[k].name) == 0) option = &known[k];
        }
        if (!option) return IMPORT_WORDS_FAIL(command, ".import has no option %s", words[i]);
        if (option->flag) {
            *option->flag = 1;
        } else if (i + 1 < count) {
            *option->text = words[++i];
        } else {
            return IMPORT_WORDS_FAIL(command, "%s needs a value", words[i]);
        }
    }
    return srid ? import_words_srid(command, srid) : ARRAYDB_OK;
}

int arraydb_import_parse(char **words, int count, arraydb_import_command *command) {
    if (!command || (count > 0 && !words)) return ARRAYDB_MISUSE;
    *command = (arraydb_import_command){.paths = (const char *const *)words};
    int lists = 0;
    int rc = import_words_options(words, count, command, &lists);
    if (rc != ARRAYDB_OK) return rc;
    if (lists) {
        if (command->path_count == 1) return ARRAYDB_OK;
        return IMPORT_WORDS_FAIL(command, ".import --list takes one file");
    }
    if (command->path_count < 2) {
        return IMPORT_WORDS_FAIL(command, ".import needs a file and a name for what it stores");
    }
    command->name = words[--command->path_count];
    return ARRAYDB_OK;
}
