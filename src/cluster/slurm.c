/* slurm.c: a round as a job array, a merge job that depends on it, and a sentry that runs only if
 * the merge does not succeed. doc/cluster.md lists what this assumes of Slurm's commands. */
#include "scheduler.h"

#ifndef _WIN32
#include "child.h"
#include "job_folder.h"

#include <stdlib.h>
#include <unistd.h>

/* Estimates. They err towards fewer tasks and more time, since a retry waits in the queue again. */
#define SLURM_BYTES_FOR_A_THREAD ((uint64_t)256 << 20)
#define SLURM_MOST_ESTIMATED_TASKS 1000
#define SLURM_BYTES_A_SECOND ((uint64_t)5 << 20)
#define SLURM_SPARE_SECONDS 600
#define SLURM_SENTRY_SECONDS 300

/* All that varies comes as arguments, so nothing is ever quoted. */
static const char slurm_script[] =
    "#!/bin/sh\n"
    "# The arguments are the arraydb shell, the job's folder, the round, and outside a job array\n"
    "# the task.\n"
    "exec \"$1\" --task \"$2\" \"$3\" \"${4:-$SLURM_ARRAY_TASK_ID}\"\n";

/* Defaults of the user's that would hide our jobs from us, or change their shape. */
static const char *const slurm_hidden[] = {"SQUEUE_",       "SCANCEL_",          "SACCT_",
                                           "SINFO_",        "SBATCH_ARRAY_INX=", "SBATCH_WAIT=",
                                           "SBATCH_ERROR=", "SBATCH_CLUSTERS=",  NULL};

static child_command slurm_command(job *j, const char *program) {
    return (child_command){j->w, &j->arena, {program}, 1, .hidden = slurm_hidden};
}

/* Cuts the text at the first separator, and moves past it. At the end it gives empty text. */
static char *slurm_cut(char **text, char separator) {
    char *start = *text;
    char *end = strchr(start, separator);
    *text = end ? end + 1 : start + strlen(start);
    if (end) *end = '\0';
    return start;
}

static bool slurm_starts(const char *text, const char *start) {
    return strncmp(text, start, strlen(start)) == 0;
}

bool slurm_parse_time(const char *text, int64_t *out) {
    static const struct {
        const char *separators;
        int64_t seconds[4];
    } forms[] = {{"", {60}},
                 {":", {60, 1}},
                 {"::", {3600, 60, 1}},
                 {"-", {86400, 3600}},
                 {"-:", {86400, 3600, 60}},
                 {"-::", {86400, 3600, 60, 1}}};
    int64_t numbers[4] = {0};
    char separators[5] = "";
    for (size_t n = 0; n < 4 && (n == 0 || separators[n - 1]); n++) {
        size_t digits = strspn(text, "0123456789");
        if (digits == 0 || digits > 9) return false;
        numbers[n] = strtoll(text, NULL, 10);
        separators[n] = text[digits];
        text += digits + 1;
    }
    for (size_t i = 0; i < BASE_COUNT(forms); i++) {
        if (strcmp(separators, forms[i].separators) != 0) continue;
        *out = 0;
        for (size_t n = 0; n < 4; n++) {
            *out += numbers[n] * forms[i].seconds[n];
        }
        return *out <= JOB_MOST_SECONDS;
    }
    return false;
}

/* ---- The cluster's limits ---- */

static size_t slurm_setting(const char *settings, const char *name) {
    const char *found = strstr(settings, name);
    if (!found) return SIZE_MAX;
    found += strlen(name);
    return (size_t)strtoul(found + strspn(found, " ="), NULL, 10);
}

/* Indexes stay below MaxArraySize, and ours start at 1. A lone task needs no array. */
static int slurm_most_tasks(job *j, size_t *out) {
    child_command command = slurm_command(j, "scontrol");
    child_add_word(&command, "show");
    child_add_word(&command, "config");
    char *settings = NULL;
    int rc = child_run(&command, -1, &settings);
    if (rc == ARRAYDB_CANTOPEN) worker_add_context(j->w, "without Slurm, submit with --on local");
    if (rc != ARRAYDB_OK) return rc;
    size_t most_index = BASE_MAX(slurm_setting(settings, "\nMaxArraySize"), 2) - 1;
    size_t most_tasks = BASE_MAX(slurm_setting(settings, "max_array_tasks"), 1);
    *out = BASE_MIN(most_index, most_tasks);
    return ARRAYDB_OK;
}

/* `chosen` has names with commas. sinfo puts a star after that of the default partition. */
static bool slurm_is_chosen(const char *chosen, const char *partition) {
    size_t size = strcspn(partition, "*");
    if (!chosen) return partition[size] == '*';
    for (; *chosen; chosen += strspn(chosen, ",")) {
        size_t length = strcspn(chosen, ",");
        if (length == size && strncmp(chosen, partition, size) == 0) return true;
        chosen += length;
    }
    return false;
}

/* A job that asks for more than its partition allows would wait for ever. */
static int slurm_cap_time(job *j) {
    child_command command = slurm_command(j, "sinfo");
    child_add_word(&command, "--noheader");
    child_add_word(&command, "--all");
    child_add_word(&command, "--format=%P|%l");
    char *lines = NULL;
    int rc = child_run(&command, -1, &lines);
    const char *chosen = j->partition ? j->partition : getenv("SBATCH_PARTITION");
    int64_t most = 0;
    while (rc == ARRAYDB_OK && *lines) {
        char *line = slurm_cut(&lines, '\n');
        if (!slurm_is_chosen(chosen, slurm_cut(&line, '|'))) continue;
        int64_t limit = 0;
        if (!slurm_parse_time(line, &limit)) limit = JOB_MOST_SECONDS;
        most = BASE_MAX(most, limit);
    }
    if (most > 0) j->time_limit = BASE_MIN(j->time_limit, most);
    return rc;
}

static int slurm_size(job *j, size_t units, uint64_t bytes) {
    size_t most = 0;
    int rc = slurm_most_tasks(j, &most);
    if (rc != ARRAYDB_OK) return rc;
    if (!j->threads) j->threads = 1;
    uint64_t bytes_a_thread = bytes / (uint64_t)j->threads;
    if (!j->task_count) {
        uint64_t wanted = bytes_a_thread / SLURM_BYTES_FOR_A_THREAD + 1;
        j->task_count = (size_t)BASE_MIN(wanted, SLURM_MOST_ESTIMATED_TASKS);
    } else if (BASE_MIN(j->task_count, units) > most) {
        worker_notice(j->w, "this cluster's job arrays allow only %zu tasks", most);
    }
    j->task_count = BASE_MIN(j->task_count, BASE_MIN(units, most));
    if (j->time_limit >= 0) return ARRAYDB_OK;
    uint64_t seconds = bytes_a_thread / BASE_MAX(j->task_count, 1) / SLURM_BYTES_A_SECOND;
    j->time_limit = (int64_t)BASE_MIN(seconds + SLURM_SPARE_SECONDS, JOB_MOST_SECONDS);
    return slurm_cap_time(j);
}

/* ---- Starting and stopping ---- */

/* Slurm's jobs for one round. */
typedef enum slurm_step {
    SLURM_STEP_TASKS,
    SLURM_STEP_MERGE,
    SLURM_STEP_SENTRY
} slurm_step;

/* The sentries of all rounds share a name, since each still runs as the next round begins. */
static const char *slurm_name(job *j, slurm_step step) {
    if (step == SLURM_STEP_SENTRY)
        return arena_format(j->w, &j->arena, "arraydb-%s-" SLURM_SENTRY, job_token(j));
    return arena_format(j->w, &j->arena, "arraydb-%s-%d%s", job_token(j), j->round,
                        step == SLURM_STEP_MERGE ? "-merge" : "");
}

/* The tasks that are not done, as "1-3,7". */
static void slurm_list_tasks(job *j, buffer *list) {
    for (size_t first = 1; first <= j->task_count; first++) {
        if (j->tasks[first].state == JOB_DONE) continue;
        size_t last = first;
        while (last < j->task_count && j->tasks[last + 1].state != JOB_DONE) {
            last++;
        }
        buffer_format(j->w, list, "%s%zu", list->size ? "," : "", first);
        if (last > first) buffer_format(j->w, list, "-%zu", last);
        first = last;
    }
}

static void slurm_add_resources(const job *j, child_command *command, slurm_step step) {
    bool is_sentry = step == SLURM_STEP_SENTRY;
    int64_t seconds = j->time_limit;
    if (is_sentry && (seconds == 0 || seconds > SLURM_SENTRY_SECONDS))
        seconds = SLURM_SENTRY_SECONDS;
    child_add_word(command, "--nodes=1");
    child_add_word(command, "--ntasks=1");
    child_add(command, "--cpus-per-task=%d", is_sentry ? 1 : j->threads);
    child_add(command, "--time=%" PRId64, (seconds + 59) / 60);
    if (j->partition) child_add(command, "--partition=%s", j->partition);
    if (j->account) child_add(command, "--account=%s", j->account);
    if (j->memory) child_add(command, "--mem=%s", j->memory);
}

/* The name of a log is a pattern to Slurm, in which a percent sign is written twice. A backslash
 * anywhere ends all replacing, and is dropped, so such a folder gets no logs. */
static void slurm_add_log(job *j, child_command *command, const char *task) {
    buffer folder = {0};
    for (const char *at = j->folder; *at; at++) {
        buffer_format(j->w, &folder, *at == '%' ? "%%%c" : "%c", *at);
    }
    if (folder.failed) {
        child_add_word(command, NULL);
    } else if (strchr(j->folder, '\\')) {
        child_add_word(command, "--output=/dev/null");
    } else {
        child_add(command, "--output=%s/%s.%d." JOB_LOG, (char *)folder.bytes, task, j->round);
    }
    buffer_free(j->w, &folder);
}

/* On the steps in j->scheduler_ids. A merge that can never run is cancelled, which is not ok. */
static void slurm_add_dependency(const job *j, child_command *command, slurm_step step) {
    const char *ids = j->scheduler_ids;
    if (!ids) return;
    const char *comma = strchr(ids, ',');
    if (step == SLURM_STEP_MERGE) {
        child_add(command, "--dependency=afterok:%s", ids);
    } else if (comma) {
        child_add(command, "--dependency=afterany:%.*s,afternotok:%s", (int)(comma - ids), ids,
                  comma + 1);
    } else {
        child_add(command, "--dependency=afternotok:%s", ids);
    }
    child_add_word(command, "--kill-on-invalid-dep=yes");
}

/* `tasks` is a list of them, or the one word by which the script knows another step. */
static int slurm_submit(job *j, const char *script, slurm_step step, const char *tasks) {
    bool is_array = step == SLURM_STEP_TASKS && j->task_count > 1;
    const char *name = slurm_name(j, step);
    if (!name) return ARRAYDB_NOMEM;
    child_command command = slurm_command(j, "sbatch");
    child_add_word(&command, "--parsable");
    child_add(&command, "--job-name=%s", name);
    child_add_word(&command, "--chdir=/");
    slurm_add_log(j, &command, is_array ? "%a" : tasks);
    slurm_add_resources(j, &command, step);
    if (is_array) child_add(&command, "--array=%s", tasks);
    slurm_add_dependency(j, &command, step);
    child_add_word(&command, script);
    int rc = child_add_shell(&command);
    child_add_word(&command, j->folder);
    child_add(&command, "%d", j->round);
    if (!is_array) child_add_word(&command, tasks);
    char *output = NULL;
    if (rc == ARRAYDB_OK) rc = child_run(&command, -1, &output);
    if (rc != ARRAYDB_OK) return rc;
    const char *last_line = strrchr(output, '\n'); /* a site's wrapper may print before it */
    const char *id = last_line ? last_line + 1 : output;
    int digits = (int)strspn(id, "0123456789");
    if (digits == 0) return worker_fail(j->w, ARRAYDB_ERROR, "sbatch gave no job id: %s", output);
    const char *before = j->scheduler_ids;
    j->scheduler_ids = arena_format(j->w, &j->arena, "%s%s%.*s", before ? before : "",
                                    before ? "," : "", digits, id);
    j->has_changed = true;
    return j->scheduler_ids ? ARRAYDB_OK : ARRAYDB_NOMEM;
}

static int slurm_start(job *j) {
    job_place place = job_place_of(j);
    const char *script = job_path(&place, "script");
    buffer tasks = {0};
    slurm_list_tasks(j, &tasks);
    int rc = buffer_status(&tasks);
    if (rc == ARRAYDB_OK) rc = job_write_text(&place, script, slurm_script);
    if (rc == ARRAYDB_OK && tasks.size)
        rc = slurm_submit(j, script, SLURM_STEP_TASKS, (const char *)tasks.bytes);
    buffer_free(j->w, &tasks);
    if (rc == ARRAYDB_OK) rc = slurm_submit(j, script, SLURM_STEP_MERGE, "0");
    if (rc != ARRAYDB_OK) return rc;
    rc = slurm_submit(j, script, SLURM_STEP_SENTRY, SLURM_SENTRY);
    if (rc != ARRAYDB_ERROR) return rc;
    worker_notice(j->w, "job %" PRId64 " will be retried only when it is looked at: %s", j->id,
                  j->w->message);
    return ARRAYDB_OK;
}

/* By name and user, since a number may by now be another job's. The sentry goes first, or the end
 * of the others would release it. */
static int slurm_stop(job *j) {
    int rc = ARRAYDB_OK;
    int last = job_is_in_sentry(j) ? SLURM_STEP_MERGE : SLURM_STEP_SENTRY;
    for (int step = last; step >= SLURM_STEP_TASKS && rc == ARRAYDB_OK; step--) {
        child_command command = slurm_command(j, "scancel");
        child_add(&command, "--user=%lu", (unsigned long)geteuid());
        child_add_word(&command, "--name");
        child_add_word(&command, slurm_name(j, (slurm_step)step));
        rc = child_run(&command, -1, NULL);
    }
    return rc;
}

/* ---- Looking ---- */

/* A state that is not listed, as from a later Slurm, counts as alive until the job is forgotten. */
static bool slurm_has_ended(const char *state, const char *reason) {
    static const char *const ends[] = {"BOOT_FAIL", "CANCELLED",     "COMPLETED", "DEADLINE",
                                       "FAILED",    "NODE_FAIL",     "PREEMPTED", "SPECIAL_EXIT",
                                       "TIMEOUT",   "OUT_OF_MEMORY", "REVOKED"};
    for (size_t i = 0; i < BASE_COUNT(ends); i++) {
        if (slurm_starts(state, ends[i])) return true;
    }
    return strcmp(reason, "DependencyNeverSatisfied") == 0 || strstr(reason, "requeued held");
}

/* Takes lines of "ID|NAME|STATE|REASON", where an ID is "12", or "12_3" in an array. Only the queue
 * tells what is alive. */
static void slurm_take_lines(job *j, char *lines, bool are_of_queue, scheduler_sighting *out) {
    while (*lines) {
        char *line = slurm_cut(&lines, '\n');
        const char *index = strchr(slurm_cut(&line, '|'), '_');
        const char *name = slurm_cut(&line, '|');
        const char *state = slurm_cut(&line, '|');
        if (strstr(name, SLURM_SENTRY)) {
            bool runs = strcmp(state, "PENDING") != 0 && !slurm_has_ended(state, line);
            out[j->task_count + 1].is_alive |= runs && are_of_queue && !job_is_in_sentry(j);
            continue;
        }
        bool is_merge = strstr(name, "-merge") != NULL;
        unsigned long task = index ? strtoul(index + 1, NULL, 10) : 1;
        if (!strstr(name, job_token(j)) || (!is_merge && (task == 0 || task > j->task_count)))
            continue;
        scheduler_sighting *sighting = &out[is_merge ? JOB_MERGE : task];
        if (sighting->is_alive || (sighting->remark && !are_of_queue)) continue;
        bool has_reason = *line && strcmp(line, "None") != 0 && strcmp(line, "Dependency") != 0;
        if (slurm_has_ended(state, line)) {
            sighting->is_late = strcmp(state, "TIMEOUT") == 0;
            sighting->remark =
                has_reason ? arena_format(j->w, &j->arena, "%s (%s)", state, line) : state;
        } else if (are_of_queue) {
            bool waits = has_reason && strcmp(state, "PENDING") == 0;
            *sighting = (scheduler_sighting){.is_alive = true, .remark = waits ? line : NULL};
        }
    }
}

static bool slurm_is_forgotten(const job *j, const scheduler_sighting *sightings, size_t task) {
    return j->tasks[task].state < JOB_DONE && !sightings[task].is_alive && !sightings[task].remark;
}

/* The queue forgets a job minutes after its end. sacct knows it, unless it fails for want of
 * accounting. */
static int slurm_ask_accounts(job *j, scheduler_sighting *out) {
    bool is_needed = false;
    for (size_t task = 0; task <= j->task_count; task++) {
        is_needed |= slurm_is_forgotten(j, out, task);
    }
    if (!is_needed || !j->scheduler_ids) return ARRAYDB_OK;
    child_command command = slurm_command(j, "sacct");
    child_add_word(&command, "--noheader");
    child_add_word(&command, "--parsable2");
    child_add_word(&command, "--allocations");
    child_add_word(&command, "--format=JobID,JobName,State");
    child_add(&command, "--jobs=%s", j->scheduler_ids);
    char *lines = NULL;
    int rc = child_run(&command, -1, &lines);
    if (rc == ARRAYDB_OK) slurm_take_lines(j, lines, false, out);
    return rc == ARRAYDB_ERROR || rc == ARRAYDB_CANTOPEN ? ARRAYDB_OK : rc;
}

/* Last of all, Slurm says in a job's log why it ended it. */
static int slurm_read_logs(job *j, scheduler_sighting *out) {
    job_place place = job_place_of(j);
    int rc = ARRAYDB_OK;
    for (size_t task = 0; task <= j->task_count && rc == ARRAYDB_OK; task++) {
        if (!slurm_is_forgotten(j, out, task)) continue;
        const char *log = NULL;
        rc = job_read_text(&place, job_mark_path(&place, task, JOB_LOG), JOB_TEXT_SIZE, &log);
        out[task].is_late = log && strstr(log, "DUE TO TIME LIMIT");
    }
    return rc;
}

static int slurm_survey(job *j, scheduler_sighting *out) {
    const char *tasks = slurm_name(j, SLURM_STEP_TASKS);
    const char *merge = slurm_name(j, SLURM_STEP_MERGE);
    const char *sentry = slurm_name(j, SLURM_STEP_SENTRY);
    if (!tasks || !merge || !sentry) return ARRAYDB_NOMEM;
    child_command command = slurm_command(j, "squeue");
    child_add_word(&command, "--noheader");
    child_add_word(&command, "--all");
    child_add_word(&command, "--array");
    child_add_word(&command, "--states=all");
    child_add_word(&command, "--format=%i|%j|%T|%r");
    child_add(&command, "--user=%lu", (unsigned long)geteuid());
    child_add(&command, "--name=%s,%s,%s", tasks, merge, sentry);
    char *lines = NULL;
    int rc = child_run(&command, -1, &lines);
    if (rc != ARRAYDB_OK) return rc;
    slurm_take_lines(j, lines, true, out);
    rc = slurm_ask_accounts(j, out);
    return rc == ARRAYDB_OK ? slurm_read_logs(j, out) : rc;
}

const scheduler *slurm_scheduler(void) {
    static const scheduler slurm = {"slurm",     slurm_size,   slurm_cap_time,
                                    slurm_start, slurm_survey, slurm_stop};
    return &slurm;
}

#endif
