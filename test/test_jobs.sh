#!/bin/sh
# Jobs on this machine, and against stand-ins for Slurm's commands. `make test-cluster` has a real
# Slurm.
. "$(dirname "$0")/support.sh"
. "$root/test/cluster/jobs.sh"
on=local

# Whether every process of job 1 has let go of its lock, which outlasts their entries in /proc.
is_deserted() {
    flock --nonblock lab.adb-jobs/1-*/running true
}

test_a_job_is_recorded_collected_and_tidied() {
    make_array
    submit '--tasks 3'
    holds notices 'job 1 has 3 tasks, over 4 of 4 shards'
    eventually is 1 done
    prints '1|done|local|3|3|1|select add_cells(a)' sh -c "'$arraydb' lab.adb .jobs | cut -d '|' -f 1-6,9"
    prints "4|1|$(uname -n)" db 'SELECT count(*), max(attempts), min(host) FROM arraydb_tasks
        WHERE started <= ended'
    prints 'result.adb seal' eval 'ls lab.adb-jobs/* | xargs'
    prints $sum db '.collect 1'
    prints $sum db '.collect 1'
    db '.cancel 1'
    refuses 'job 1 is removed' db '.collect 1'
    [ ! -e lab.adb-jobs ]
}

test_a_result_is_stored_once() {
    make_array
    prints '' quietly '.submit --on local --wait --into b --folder elsewhere a * 2'
    prints $((2 * sum)) db 'select add_cells(b)'
    is 1 collected
    refuses 'job 1 is collected' db '.collect 1'
    prints '' ls elsewhere
    db 'DELETE FROM arraydb_jobs'
    prints $sum quietly '.submit --on local --wait --tasks 1 select add_cells(a)'
}

test_a_stored_text_stays_text() {
    db "CREATE TABLE t(id); CREATE TABLE s(id INT, code ANY) STRICT;
        INSERT INTO t VALUES (1); INSERT INTO s VALUES (1, '007')" '.shard t 1 shards'
    quietly '.submit --on local --wait --into kept SELECT code FROM t JOIN s USING (id)'
    prints 007 db 'SELECT code FROM kept'
}

test_a_killed_task_runs_again() {
    check_a_killed_task_runs_again
    prints 'killed by signal 9' task_column 1 4 error
}

test_a_missing_or_changed_shard_is_named_at_once() {
    check_a_missing_or_changed_shard_is_named_at_once
}

test_a_cancelled_job_leaves_nothing() {
    check_a_cancelled_job_leaves_nothing
}

test_paths_and_queries_stay_text() {
    check_paths_and_queries_stay_text
}

# The task stays stalled, so that no attempt has to end within its limit.
test_a_task_that_times_out_gets_more_time() {
    make_array
    stall
    submit '--tasks 2 --time 0:01'
    eventually eval 'quietly .jobs >/dev/null; [ "$(column 1 round)" -gt 1 ]'
    db '.cancel 1'
    prints 1 column 1 'time_limit = 1 << 2 * (round - 1)'
    task_column 1 2 error >error
    holds error 'it ran out of its'
}

test_attempts_are_bounded_and_the_error_names_the_shard() {
    make_array
    stall
    submit '--tasks 4'
    for round in 1 2 3; do
        process=$(stalled_process 1)
        sentry=$(sed -n 's/^PPid:\t//p' "/proc/$process/status")
        kill -KILL "$sentry" "$process" # in this order, or the sentry would see its task die
        eventually is_deserted
        quietly .jobs >/dev/null
    done
    refuses "$shard) gave no result in 3 attempts: it was lost" db '.collect 1'
}

test_attempts_are_bounded_when_nobody_looks() {
    make_array
    stall
    submit '--tasks 4'
    for round in 1 2 3; do
        eventually eval "test -e lab.adb-jobs/*/4.$round.started"
        kill -KILL "$(stalled_process 1)"
    done
    eventually is_deserted
    prints 1 column 1 round
    refuses "$shard) gave no result in 3 attempts: killed by signal 9" db '.collect 1'
    prints '0,1,1,1,3|4' db 'SELECT group_concat(attempts), count(host) FROM arraydb_tasks'
}

test_a_waiting_shell_may_be_killed() {
    make_array
    stall
    "$arraydb" lab.adb '.submit --on local --wait --tasks 4 select add_cells(a)' 2>/dev/null &
    eventually eval 'test -e lab.adb-jobs/*/1.1.started'
    process=$(stalled_process 1)
    kill -KILL $!
    wait $! 2>/dev/null || :
    unstall
    kill -KILL "$process"
    prints $sum quietly '.collect --wait 1'
}

test_a_submission_that_was_cut_short_is_closed() {
    make_array
    stand_in scontrol 'kill -KILL $PPID'
    db '.submit select add_cells(a)' 2>/dev/null && fail 'it was not killed'
    prints planning column 1 state
    refuses 'cut short' db '.collect 1'
    prints seal eval 'ls lab.adb-jobs/*'
    db 'DELETE FROM arraydb_jobs' # as if it had been killed still sooner
    quietly '.submit --on local --wait --into b a'
    [ ! -e lab.adb-jobs ]
}

test_a_task_that_runs_twice_at_once_counts_once() {
    make_array
    stand_in_slurm
    prints 1 quietly '.submit --tasks 2 select add_cells(a)'
    folder=$(column 1 folder)
    refuses 'task 1 is missing' "$arraydb" --task "$folder" 1 0
    for task in 1 2 1 2 1 2; do
        "$arraydb" --task "$folder" 1 $task &
    done
    wait
    "$arraydb" --task "$folder" 1 0
    prints $sum quietly '.collect 1'
}

test_a_refused_submission_leaves_nothing() {
    make_array
    refuses 'no option colour' db '.submit --colour red select 1'
    refuses 'tasks must be a whole number' db '.submit --tasks 0 select 1'
    refuses 'the time must be' db '.submit --time 1h select 1'
    refuses 'local or slurm' db '.submit --on mars select 1'
    refuses 'a query must follow' db '.submit --on local --wait'
    refuses nothing db '.submit --on local select add_cells(nothing)'
    refuses 'submit with --on local' env PATH=/nowhere "$arraydb" lab.adb '.submit add_cells(a)'
    refuses 'commit' db 'BEGIN; CREATE TABLE t(x);' '.submit --on local add_cells(a)'
    refuses 'read-only' db --readonly '.submit --on local add_cells(a)'
    refuses 'is a file' "$arraydb" :memory: '.submit --on local add_cells(a)'
    refuses 'there is no job 1' db '.collect 1'
    refuses 'number of a job' db '.cancel one'
    stand_in_slurm
    stand_in sbatch 'echo "sbatch: error: invalid partition" >&2; exit 1'
    refuses 'invalid partition' db '.submit add_cells(a)'
    prints '' db .jobs
    [ ! -e lab.adb-jobs ]
}

test_another_file_cannot_act_for_a_job() {
    make_array
    stand_in_slurm
    prints 1 quietly '.submit --tasks 2 select add_cells(a)'
    cp -a lab.adb copy.adb
    cp -a lab.adb-jobs/* lookalike-0123456789abcdef
    find . -path './*-*/*' | sort >before
    rm calls
    for folder in "$(column 1 folder)" "$PWD/lookalike-0123456789abcdef" "$PWD/shards"; do
        "$arraydb" copy.adb "UPDATE arraydb_jobs SET folder = '$folder', state = 'queued'" .jobs >listed
        holds listed '1|unknown|'
        refuses 'for another file' "$arraydb" copy.adb '.collect --wait 1'
        "$arraydb" copy.adb '.cancel 1' 2>notices
    done
    [ ! -e calls ]
    [ -e "shards/$shard" ]
    find . -path './*-*/*' | sort | diff before -
    refuses 'unsafe use' db 'CREATE VIEW v AS SELECT * FROM arraydb_cancel(1); SELECT * FROM v'
}

test_sql_drives_a_job_from_any_database() {
    make_array
    host sqlite3 :memory: ".load $build/arraydb.so" "SELECT array_open('lab.adb')" \
        "SELECT * FROM arraydb_submit('a + 1', 'on=local', 'into=b')" \
        'SELECT state FROM arraydb_wait(1)' 'SELECT * FROM arraydb_collect(1)' >printed
    holds printed done
    prints $((sum + 1048576)) db 'select add_cells(b)'
}

# ---- Stand-ins for Slurm. What they print has the forms that its manual gives. ----

# stand_in COMMAND SCRIPT
stand_in() {
    mkdir -p bin
    printf '#!/bin/sh\necho "%s $*" >>"%s/calls"\n%s\n' "$1" "$PWD" "$2" >"bin/$1"
    chmod +x "bin/$1"
    PATH=$PWD/bin:$PATH
}

# A cluster that forgets each job at once.
stand_in_slurm() {
    stand_in scontrol 'printf "Configuration\nMaxArraySize = 1001\nSchedulerParameters = max_array_tasks=3\n"'
    stand_in sinfo 'printf "long|infinite\nmain*|1:00:00\n"'
    stand_in sbatch 'echo "77;cluster"'
    stand_in squeue :
    stand_in scancel :
    stand_in sacct 'exit 1'
}

test_accounting_tells_of_a_time_out() {
    make_array
    stand_in_slurm
    prints 1 quietly '.submit --tasks 4 --time 20 --account "a b" --memory 2G --threads 2 add_cells(a)'
    holds notices 'allow only 3 tasks'
    holds calls '--cpus-per-task=2 --time=20 --account=a b --mem=2G --array=1-3 '
    holds calls '--dependency=afterok:77 '
    folder=$(column 1 folder)
    name=arraydb-${folder##*-}-1
    "$arraydb" --task "$folder" 1 2
    stand_in sacct "printf '77_1|$name|CANCELLED by 0\n77_2|$name|COMPLETED\n77_3|$name|TIMEOUT\n'"
    is 1 queued
    holds calls '--time=60 --account=a b --mem=2G --array=1,3 '
    prints 'it was lost as CANCELLED by 0' task_column 1 1 error
    prints 'it ran out of its 1200 s' task_column 1 3 error
}

test_without_accounting_the_log_tells_of_a_time_out() {
    make_array
    stand_in_slurm
    prints 1 quietly '.submit --tasks 2 --time 10 add_cells(a)'
    echo 'error: *** JOB 78 ON n1 CANCELLED AT 2027-01-02T12:00:00 DUE TO TIME LIMIT ***' \
        >"$(column 1 folder)/2.1.log"
    is 1 queued
    prints '2|2400' column 1 'round, time_limit'
}

test_a_sentry_starts_the_next_round_and_the_user_follows() {
    make_array
    stand_in_slurm
    prints 1 quietly "SELECT * FROM arraydb_submit('add_cells(a)', 'tasks=2', 'time=10', 'threads=2',
        'partition=long', 'memory=2G', 'account=a' || char(10) || 'b')"
    holds calls '--cpus-per-task=1 --time=5 '
    holds calls '--dependency=afterany:77,afternotok:77 '
    folder=$(column 1 folder)
    name=arraydb-${folder##*-}
    "$arraydb" --task "$folder" 1 1
    stand_in squeue "printf '77_2|$name-1|TIMEOUT|TimeLimit\n79|$name-sentry|RUNNING|None\n'"
    rm calls
    is 1 running
    prints '' sed -n /^sbatch/p calls
    "$arraydb" --task "$folder" 1 sentry
    "$arraydb" --task "$folder" 1 sentry
    prints 3 grep -c '^sbatch' calls
    holds calls '--cpus-per-task=2 --time=40 --partition=long --account=a'
    holds calls 'b --mem=2G --array=2 '
    db '.cancel 1'
    holds calls "--name $name-2-merge"
    prints '2|2400' column 1 'round, time_limit'
    prints 'it ran out of its 600 s' task_column 1 2 error
}

test_a_cancel_stops_the_round_that_a_sentry_is_starting() {
    make_array
    stand_in_slurm
    prints 1 quietly '.submit --tasks 2 --time 0 add_cells(a)'
    holds calls '--time=5 --dependency=afterany'
    folder=$(column 1 folder)
    stand_in scancel "case \$* in *-sentry) '$arraydb' --task '$folder' 1 sentry ;; esac"
    db '.cancel 1'
    name=arraydb-${folder##*-}
    prints "$name-sentry $name-2-merge $name-2" eval "tail -n 3 calls | cut -d ' ' -f 4 | xargs"
    [ ! -e lab.adb-jobs ]
}

test_a_site_may_refuse_the_sentry() {
    make_array
    stand_in_slurm
    stand_in sbatch 'case "$*" in *-sentry*) echo too many jobs >&2; exit 1 ;; esac; echo 77'
    prints 1 quietly '.submit --tasks 2 add_cells(a)'
    holds notices 'retried only when it is looked at: too many jobs'
    stand_in sbatch 'echo not from a node >&2; exit 1'
    refuses 'not from a node' "$arraydb" --task "$(column 1 folder)" 1 sentry
    stand_in_slurm
    is 1 queued
    prints '2|2' db 'SELECT round, attempts FROM arraydb_jobs JOIN arraydb_tasks USING (job) WHERE task = 1'
}

test_a_silent_controller_loses_no_task() {
    make_array
    stand_in_slurm
    prints 1 quietly '.submit select add_cells(a)'
    stand_in squeue 'echo "slurm_load_jobs error: Unable to contact slurm controller" >&2; exit 1'
    quietly .jobs >/dev/null
    holds notices 'Unable to contact'
    prints 'queued|1|600' column 1 'state, round, time_limit'
}

run_tests
