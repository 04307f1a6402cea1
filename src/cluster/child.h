/* child.h: starts other programs. No shell comes between, so arguments stay text. */
#ifndef CLUSTER_CHILD_H
#define CLUSTER_CHILD_H

#include "../base/memory.h"

#define CHILD_MOST_WORDS 32

/* A program, which is looked for in PATH unless it has a slash, and its arguments. */
typedef struct child_command {
    worker *w;
    arena *arena;
    const char *words[CHILD_MOST_WORDS + 1];
    int count;
    bool lacks_memory;
    /* The starts of variables that it must not inherit, such as "NAME=", ended by NULL. */
    const char *const *hidden;
} child_command;

/* Adds a word, as if by printf(). */
#define child_add(command, ...) \
    child_add_word(command, arena_format((command)->w, (command)->arena, __VA_ARGS__))
INTERNAL void child_add_word(child_command *command, const char *word); /* NULL for no memory */

/* Adds the path of the arraydb shell that belongs to this library. */
INTERNAL int child_add_shell(child_command *command);

/* `streams` are the descriptors of its input, output and errors. It inherits no others. */
INTERNAL int child_start(const child_command *command, const int streams[3], long *process);

/* Waits for it. Unless it exits with 0, the failure holds what it wrote to its errors. `input` is a
 * descriptor, or -1 for none. */
INTERNAL int child_run(const child_command *command, int input, char **output);

#endif
