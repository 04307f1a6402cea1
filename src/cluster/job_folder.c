/* job_folder.c: makes, reads, claims and tidies the folder of a job. */
#include "job_folder.h"

#ifndef _WIN32
#include "../base/os.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define JOB_SEAL "seal"
#define JOB_SEAL_SIZE 128
#define JOB_PLAN "plan"
#define JOB_PLAN_HEADING "arraydb " ARRAYDB_VERSION "\n"
#define JOB_PLAN_SIZE (24 * (JOB_MOST_TASKS + 8))
#define JOB_TOKEN_DIGITS 16

/* Neither a link nor a pipe that is left in a folder can mislead or block the reader. */
#define JOB_OPEN_FLAGS (O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK)

/* ---- Files ---- */

const char *job_path(const job_place *p, const char *name) {
    return arena_format(p->w, p->arena, "%s/%s", p->folder, name);
}

const char *job_result_path(const job_place *p, size_t task) {
    if (task == JOB_MERGE) return job_path(p, JOB_RESULT);
    return arena_format(p->w, p->arena, "%s/%zu.adb", p->folder, task);
}

const char *job_mark_path(const job_place *p, size_t task, const char *mark) {
    return arena_format(p->w, p->arena, "%s/%zu.%d.%s", p->folder, task, p->round, mark);
}

int job_file_time(const job_place *p, const char *path, double *out) {
    *out = 0;
    struct stat status;
    if (!path) return ARRAYDB_NOMEM;
    if (stat(path, &status) != 0)
        return errno == ENOENT ? ARRAYDB_OK : os_fail(p->w, errno, "look at", path);
#ifdef __APPLE__
    long nanoseconds = status.st_mtimespec.tv_nsec;
#else
    long nanoseconds = status.st_mtim.tv_nsec;
#endif
    *out = (double)BASE_MAX(status.st_mtime, 1) + (double)nanoseconds / 1e9;
    return ARRAYDB_OK;
}

int job_read_text(const job_place *p, const char *path, size_t most, const char **out) {
    *out = NULL;
    if (!path) return ARRAYDB_NOMEM;
    int file = open(path, O_RDONLY | JOB_OPEN_FLAGS);
    if (file < 0) return errno == ENOENT ? ARRAYDB_OK : os_fail(p->w, errno, "open", path);
    off_t end = lseek(file, 0, SEEK_END);
    size_t wanted = end < 0 ? 0 : (size_t)BASE_MIN((uint64_t)end, most);
    char *text = arena_allocate(p->w, p->arena, wanted + 1);
    ssize_t size = text ? pread(file, text, wanted, end - (off_t)wanted) : 0;
    int error = size < 0 ? errno : 0;
    close(file);
    if (!text) return ARRAYDB_NOMEM;
    if (error) return os_fail(p->w, error, "read", path);
    while (size > 0 && strchr(" \r\n", text[size - 1])) {
        text[--size] = '\0';
    }
    *out = text;
    return ARRAYDB_OK;
}

static int job_write_all(int file, const char *text) {
    for (size_t left = strlen(text); left > 0;) {
        ssize_t done = write(file, text, left);
        if (done < 0 && errno != EINTR) return errno;
        text += BASE_MAX(done, 0);
        left -= (size_t)BASE_MAX(done, 0);
    }
    return 0;
}

int job_write_text(const job_place *p, const char *path, const char *text) {
    char *draft = path && text ? arena_format(p->w, p->arena, "%s.XXXXXX", path) : NULL;
    if (!draft) return ARRAYDB_NOMEM;
    int file = mkostemp(draft, O_CLOEXEC);
    if (file < 0) return os_fail(p->w, errno, "create", path);
    int error = job_write_all(file, text);
    if (close(file) != 0 && !error) error = errno;
    if (!error && rename(draft, path) != 0) error = errno;
    if (error) unlink(draft);
    return error ? os_fail(p->w, error, "write", path) : ARRAYDB_OK;
}

void job_look_afresh(const job_place *p) {
    DIR *folder = opendir(p->folder);
    if (folder) closedir(folder);
}

/* ---- The plan ---- */

int job_write_plan(const job_place *p, const job_plan *plan) {
    buffer text = {0};
    buffer_format(p->w, &text, JOB_PLAN_HEADING "%d %zu %zu\n", plan->threads, plan->budget,
                  plan->task_count);
    for (size_t task = 1; task <= plan->task_count; task++) {
        buffer_format(p->w, &text, "%zu\n", plan->cuts[task]);
    }
    buffer_format(p->w, &text, "end\n");
    int rc = buffer_status(&text);
    if (rc == ARRAYDB_OK) rc = job_write_text(p, job_path(p, JOB_PLAN), (const char *)text.bytes);
    buffer_free(p->w, &text);
    return rc;
}

size_t job_take_number(const char **text, size_t least, size_t most) {
    char *end = NULL;
    unsigned long long value = *text ? strtoull(*text, &end, 10) : 0;
    *text = end != *text && value >= least && value <= most ? end : NULL;
    return *text ? (size_t)value : least;
}

int job_read_plan(const job_place *p, job_plan *out) {
    const char *text = NULL;
    int rc = job_read_text(p, job_path(p, JOB_PLAN), JOB_PLAN_SIZE, &text);
    if (rc != ARRAYDB_OK) return rc;
    if (!text || strncmp(text, JOB_PLAN_HEADING, strlen(JOB_PLAN_HEADING)) != 0) {
        return worker_fail(p->w, ARRAYDB_ERROR, "'%s' holds no plan for arraydb " ARRAYDB_VERSION,
                           p->folder);
    }
    text += strlen(JOB_PLAN_HEADING);
    out->threads = (int)job_take_number(&text, 1, WORKER_MAX_THREADS);
    out->budget = job_take_number(&text, WORKER_LEAST_BUDGET, SIZE_MAX);
    out->task_count = job_take_number(&text, 0, JOB_MOST_TASKS);
    out->cuts = arena_allocate(p->w, p->arena, (out->task_count + 1) * sizeof *out->cuts);
    if (!out->cuts) return ARRAYDB_NOMEM;
    for (size_t task = 1; task <= out->task_count; task++) {
        out->cuts[task] = job_take_number(&text, out->cuts[task - 1], SIZE_MAX);
    }
    if (text && strcmp(text, "\nend") == 0) return ARRAYDB_OK;
    return worker_fail(p->w, ARRAYDB_CORRUPT, "the plan in '%s' is damaged", p->folder);
}

/* ---- The seal ---- */

/* Numbers of inodes are the same on every host, and no archive or copy can choose them. */
static int job_seal_text(const job *j, char *text) {
    struct stat folder;
    struct stat database;
    if (lstat(j->folder, &folder) != 0 || stat(j->session->path, &database) != 0) return errno;
    if (!S_ISDIR(folder.st_mode) || folder.st_uid != geteuid()) return EPERM;
    (void)snprintf(text, JOB_SEAL_SIZE, "job %" PRId64 " of file %" PRIu64 " in %" PRIu64 "\n",
                   j->id, (uint64_t)database.st_ino, (uint64_t)folder.st_ino);
    return 0;
}

/* Where the file system has no locks, two processes may start one round, which J1 allows. */
static bool job_lock_seal(const job *j) {
    return flock(j->seal, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK;
}

static int job_write_seal(job *j, const char *path) {
    char text[JOB_SEAL_SIZE] = "";
    int error = job_seal_text(j, text);
    if (error) return error;
    j->seal = open(path, O_RDWR | O_CREAT | O_EXCL | JOB_OPEN_FLAGS, 0600);
    if (j->seal < 0) return errno;
    (void)job_lock_seal(j);
    error = job_write_all(j->seal, text);
    return error || fsync(j->seal) == 0 ? error : errno;
}

/* A submission that was killed before its row was committed leaves a sealed folder, with the number
 * that the next job gets. One that holds more is of a job whose row was deleted, and stays. */
static void job_sweep(const job *j, const char *parent) {
    DIR *folders = opendir(parent);
    if (!folders) return;
    for (const struct dirent *entry; (entry = readdir(folders)) != NULL;) {
        if (strtoll(entry->d_name, NULL, 10) != j->id) continue;
        job stray = {.session = j->session, .w = j->w, .seal = -1, .id = j->id};
        stray.state = JOB_CANCELLED;
        stray.folder = arena_format(j->w, &stray.arena, "%s/%s", parent, entry->d_name);
        job_claim claim;
        if (job_claim_folder(&stray, &claim) == ARRAYDB_OK && claim == JOB_CLAIMED) {
            job_place place = job_place_of(&stray);
            const char *work = job_path(&place, JOB_FILE);
            const char *result = job_path(&place, JOB_RESULT);
            if (work && result && access(work, F_OK) != 0 && access(result, F_OK) != 0)
                job_tidy(&stray);
        }
        job_free(&stray);
    }
    closedir(folders);
}

int job_make_folder(job *j, const char *parent) {
    job_sweep(j, parent);
    if (mkdir(parent, 0777) != 0 && errno != EEXIST) return os_fail(j->w, errno, "create", parent);
    char *absolute = realpath(parent, NULL);
    if (!absolute) return os_fail(j->w, errno, "open", parent);
    uint64_t token = 0;
    sqlite3_randomness(sizeof token, &token);
    j->folder = arena_format(j->w, &j->arena, "%s/%" PRId64 "-%0*" PRIx64, absolute, j->id,
                             JOB_TOKEN_DIGITS, token);
    free(absolute);
    const char *seal = j->folder ? arena_format(j->w, &j->arena, "%s/" JOB_SEAL, j->folder) : NULL;
    if (!seal) return ARRAYDB_NOMEM;
    int error = mkdir(j->folder, 0700) == 0 ? job_write_seal(j, seal) : errno;
    return error ? os_fail(j->w, error, "create", j->folder) : ARRAYDB_OK;
}

const char *job_token(const job *j) {
    size_t size = strlen(j->folder);
    return j->folder + size - BASE_MIN(size, JOB_TOKEN_DIGITS);
}

int job_claim_folder(job *j, job_claim *out) {
    *out = JOB_STRANGE;
    char expected[JOB_SEAL_SIZE] = "";
    char found[JOB_SEAL_SIZE] = "";
    if (!j->folder || strspn(job_token(j), "0123456789abcdef") != JOB_TOKEN_DIGITS ||
        job_seal_text(j, expected) != 0) {
        return ARRAYDB_OK;
    }
    job_place place = job_place_of(j);
    const char *path = job_path(&place, JOB_SEAL);
    if (!path) return ARRAYDB_NOMEM;
    j->seal = open(path, O_RDWR | JOB_OPEN_FLAGS);
    if (j->seal >= 0 && read(j->seal, found, sizeof found - 1) > 0 && strcmp(found, expected) == 0)
        *out = job_lock_seal(j) ? JOB_CLAIMED : JOB_CONTESTED;
    if (*out != JOB_CLAIMED) job_release_folder(j);
    return ARRAYDB_OK;
}

void job_release_folder(job *j) {
    if (j->seal >= 0) close(j->seal);
    j->seal = -1;
}

/* ---- Tidying. What cannot be removed stays, and harms nothing. ---- */

static bool job_keeps(job_state state, const char *name) {
    const char *suffix = strrchr(name, '.');
    if (strcmp(name, JOB_SEAL) == 0) return true;
    if (state == JOB_DONE) return strcmp(name, JOB_RESULT) == 0;
    return state == JOB_FAILED && suffix && strcmp(suffix + 1, JOB_LOG) == 0;
}

static void job_remove_files(const job *j) {
    DIR *folder = opendir(j->folder);
    if (!folder) return;
    for (const struct dirent *entry; (entry = readdir(folder)) != NULL;) {
        if (!job_keeps(j->state, entry->d_name)) (void)unlinkat(dirfd(folder), entry->d_name, 0);
    }
    closedir(folder);
}

void job_tidy(job *j) {
    if (j->seal < 0) return;
    job_remove_files(j);
    if (j->state == JOB_DONE || j->state == JOB_FAILED) return;
    job_place place = job_place_of(j);
    const char *seal = job_path(&place, JOB_SEAL);
    const char *usual_parent = arena_format(j->w, &j->arena, "%s" JOB_PARENT, j->session->path);
    if (!seal || !usual_parent) return;
    job_release_folder(j); /* first, since NFS keeps a file that is open under another name */
    (void)unlink(seal);
    if (rmdir(j->folder) != 0) { /* a task that is being stopped may just have left a mark */
        job_remove_files(j);
        (void)rmdir(j->folder);
    }
    (void)rmdir(usual_parent);
}

#endif
