/* shard.c: the command .shard, in its three forms. Each is a call of a function of SQL's. */
#include "shell.h"

#define SHELL_SHARD_USAGE                                                  \
    "usage: .shard [--by HOW] [--like TABLE] NAME COUNT DIRECTORY\n"       \
    "       .shard --adopt [--by AXIS|COLUMN] [--var NAME] FILE... NAME\n" \
    "       .shard --refresh NAME [DIRECTORY]"

/* SQLite limits the arguments of a function. A pattern counts as one. */
#define SHELL_SHARD_MOST_FILES 100

typedef struct shell_sharding {
    bool adopts;
    bool refreshes;
    const char *by;
    const char *like;
    const char *object;
    const char **words; /* the rest */
    int count;
} shell_sharding;

static bool shell_parse_sharding(const shell_arguments *arguments, shell_sharding *s) {
    for (int i = 0; i < arguments->count; i++) {
        const char *word = arguments->words[i];
        const char **value = NULL;
        if (strcmp(word, "--by") == 0 || strcmp(word, "--along") == 0) value = &s->by;
        if (strcmp(word, "--like") == 0) value = &s->like;
        if (strcmp(word, "--var") == 0) value = &s->object;
        if (value && i + 1 < arguments->count) {
            *value = arguments->words[++i];
        } else if (strcmp(word, "--adopt") == 0) {
            s->adopts = true;
        } else if (strcmp(word, "--refresh") == 0) {
            s->refreshes = true;
        } else if (strncmp(word, "--", 2) == 0) {
            return false;
        } else {
            s->words[s->count++] = word;
        }
    }
    if (s->adopts) return !s->refreshes && !s->like && s->count >= 2;
    if (s->refreshes) return !s->by && !s->like && !s->object && s->count >= 1 && s->count <= 2;
    return !s->object && s->count == 3;
}

/* The values may be NULL. */
static bool shell_call_sharding(shell *sh, const char *function, const char *const *values,
                                int count) {
    shell_string *parameters = shell_resize(NULL, (size_t)count * sizeof *parameters);
    shell_string text = {0};
    shell_format(&text, "SELECT 1 WHERE %s", function);
    for (int i = 0; i < count; i++) {
        parameters[i] = (shell_string){.bytes = (char *)values[i]};
        shell_format(&text, i == 0 ? "(?" : ", ?");
    }
    shell_format(&text, ") IS NULL");
    int changes;
    bool ok = shell_sql_change(sh, text.bytes, parameters, &changes);
    free(text.bytes);
    free(parameters);
    return ok;
}

static bool shell_run_sharding(shell *sh, const shell_sharding *s) {
    if (s->refreshes) return shell_call_sharding(sh, "arraydb_refresh_shards", s->words, s->count);
    if (!s->adopts) {
        const char *values[] = {s->words[0], s->words[1], s->words[2], s->by, s->like};
        return shell_call_sharding(sh, "arraydb_shard", values, (int)SHELL_COUNT(values));
    }
    int files = s->count - 1;
    if (files > SHELL_SHARD_MOST_FILES) {
        return shell_fail(sh, "more than %d files need a pattern, such as 'runs/*.adb'",
                          SHELL_SHARD_MOST_FILES);
    }
    const char *values[3 + SHELL_SHARD_MOST_FILES] = {s->words[files], s->object, s->by};
    memcpy((void *)(values + 3), (const void *)s->words, (size_t)files * sizeof *values);
    return shell_call_sharding(sh, "arraydb_adopt", values, 3 + files);
}

bool shell_command_shard(shell *sh, const shell_arguments *arguments) {
    shell_sharding s = {
        .words = (const char **)shell_resize(NULL, (size_t)arguments->count * sizeof *s.words)};
    bool ok = (shell_parse_sharding(arguments, &s) || shell_fail(sh, SHELL_SHARD_USAGE)) &&
              shell_open(sh, s.adopts ? SHELL_WRITABLE : SHELL_EXISTING) &&
              shell_run_sharding(sh, &s);
    free((void *)s.words);
    return ok;
}

static void shell_print_sharding(void *context, const char *text) {
    (void)context;
    puts(text);
}

bool shell_print_shards(shell *sh, const char *only) {
    const char *query =
        "SELECT printf('-- %s is sharded over %d files', replace(name, char(10), ' '), count(*)) "
        "FROM arraydb_shards WHERE ?1 IS NULL OR name = ?1 GROUP BY name";
    return shell_sql_visit(sh, query, only, shell_print_sharding, NULL);
}
