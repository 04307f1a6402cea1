/* child.c: posix_spawn(), and what the program prints. */
#include "child.h"

#ifndef _WIN32
#include "../base/os.h"
#include "../format/plugin.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#ifndef __GLIBC__
extern char **environ;
#endif

void child_add_word(child_command *command, const char *word) {
    assert(command->count < CHILD_MOST_WORDS);
    command->lacks_memory |= !word;
    command->words[command->count++] = word;
}

int child_add_shell(child_command *command) {
    const char *path = NULL;
    int rc = plugin_find_shell(command->w, command->arena, &path);
    if (rc == ARRAYDB_OK) child_add_word(command, path);
    return rc;
}

static bool child_hides(const child_command *command, const char *variable) {
    for (const char *const *start = command->hidden; start && *start; start++) {
        if (strncmp(variable, *start, strlen(*start)) == 0) return true;
    }
    return false;
}

static char **child_environment(const child_command *command) {
    size_t count = 0;
    while (environ && environ[count]) {
        count++;
    }
    char **kept = arena_allocate(command->w, command->arena, (count + 1) * sizeof *kept);
    for (size_t from = 0, to = 0; kept && from < count; from++) {
        if (!child_hides(command, environ[from])) kept[to++] = environ[from];
    }
    return kept;
}

/* A pipe of the host's that a job kept open would keep its reader waiting. */
static int child_arrange_streams(posix_spawn_file_actions_t *actions, const int streams[3]) {
    int error = 0;
    for (int n = 0; n < 3 && !error; n++) {
        error = streams[n] < 0
                    ? posix_spawn_file_actions_addopen(actions, n, "/dev/null", O_RDWR, 0)
                    : posix_spawn_file_actions_adddup2(actions, streams[n], n);
    }
#if defined(__GLIBC__) && __GLIBC__ * 100 + __GLIBC_MINOR__ >= 234
    if (!error) error = posix_spawn_file_actions_addclosefrom_np(actions, 3);
#endif
    return error;
}

/* What the host blocks or ignores, SIGCHLD above all, is not for the child to inherit. */
static int child_spawn(const child_command *command, const posix_spawn_file_actions_t *actions,
                       char **environment, pid_t *out) {
    posix_spawnattr_t attributes;
    int error = posix_spawnattr_init(&attributes);
    if (error) return error;
    sigset_t signals;
    sigemptyset(&signals);
    posix_spawnattr_setsigmask(&attributes, &signals);
    sigaddset(&signals, SIGCHLD);
    sigaddset(&signals, SIGTERM);
    posix_spawnattr_setsigdefault(&attributes, &signals);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
    error = posix_spawnp(out, command->words[0], actions, &attributes,
                         (char *const *)command->words, environment);
    posix_spawnattr_destroy(&attributes);
    return error;
}

int child_start(const child_command *command, const int streams[3], long *process) {
    char **environment = command->lacks_memory ? NULL : child_environment(command);
    if (!environment) return ARRAYDB_NOMEM;
    posix_spawn_file_actions_t actions;
    pid_t started = 0;
    int error = posix_spawn_file_actions_init(&actions);
    if (!error) {
        error = child_arrange_streams(&actions, streams);
        if (!error) error = child_spawn(command, &actions, environment, &started);
        posix_spawn_file_actions_destroy(&actions);
    }
    *process = started;
    return error ? os_fail(command->w, error, "run", command->words[0]) : ARRAYDB_OK;
}

/* All of a file, without the ends of lines at its end. */
static int child_read(const child_command *command, FILE *file, char **out) {
    off_t end = lseek(fileno(file), 0, SEEK_END);
    *out = arena_allocate(command->w, command->arena, (uint64_t)BASE_MAX(end, 0) + 1);
    if (!*out) return ARRAYDB_NOMEM;
    if (end < 0 || pread(fileno(file), *out, (size_t)end, 0) != end)
        return os_fail(command->w, EIO, "read the output of", command->words[0]);
    while (end > 0 && (*out)[end - 1] == '\n') {
        (*out)[--end] = '\0';
    }
    return ARRAYDB_OK;
}

static int child_wait(const child_command *command, long process, FILE *errors) {
    int status = 0;
    while (waitpid((pid_t)process, &status, 0) < 0) {
        if (errno != EINTR) return os_fail(command->w, errno, "wait for", command->words[0]);
    }
    if (WIFEXITED(status) && WEXITSTATUS(status) == 0) return ARRAYDB_OK;
    char *text = NULL;
    int rc = worker_check_interrupt(command->w); /* Ctrl-C reaches the child too */
    if (rc == ARRAYDB_OK) rc = child_read(command, errors, &text);
    if (rc != ARRAYDB_OK) return rc;
    for (char *end = text; (end = strchr(end, '\n')) != NULL;) {
        *end = ' ';
    }
    if (*text) return worker_fail(command->w, ARRAYDB_ERROR, "%s", text);
    return worker_fail(command->w, ARRAYDB_ERROR, "%s failed and gave no cause", command->words[0]);
}

int child_run(const child_command *command, int input, char **output) {
    FILE *printed = tmpfile();
    FILE *errors = printed ? tmpfile() : NULL;
    int rc = errors ? ARRAYDB_OK : os_fail(command->w, errno, "create", NULL);
    if (errors) {
        long process = 0;
        rc = child_start(command, (const int[]){input, fileno(printed), fileno(errors)}, &process);
        if (rc == ARRAYDB_OK) rc = child_wait(command, process, errors);
        if (rc == ARRAYDB_OK && output) rc = child_read(command, printed, output);
        (void)fclose(errors);
    }
    if (printed) (void)fclose(printed);
    return rc;
}

#endif
