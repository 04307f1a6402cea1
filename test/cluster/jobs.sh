# jobs.sh: what the tests of jobs share. `on` is local or slurm.
arraydb=$build/arraydb

# The sum of the cells of the array `a`, which are 0 to 2^20 - 1.
sum=549755289600

db() {
    "$arraydb" lab.adb "$@"
}

# The same without notices.
quietly() {
    db "$@" 2>notices || fail "$(cat notices)"
}

# eventually COMMAND...: it succeeds within two minutes or so, which a busy machine may need.
eventually() {
    for try in $(seq 2400); do
        "$@" && return
        sleep 0.05
    done
    fail "never: $*"
}

# An array `a` in four shards of 512 rows, and the same in whole.adb.
make_array() {
    "$arraydb" whole.adb 'create array a as marray p in [0:2047, 0:511] values p[0] * 512 + p[1]'
    cp whole.adb lab.adb
    quietly '.shard a 4 shards' >/dev/null
    shard=$(cd shards && ls | tail -n 1)
}

# Also the records `quakes` and `zones`, and the table `sales`.
make_everything() {
    make_array
    rm -r lab.adb shards
    "$arraydb" whole.adb <<'END'
CREATE VIRTUAL TABLE quakes USING arraydb_records(mag INTEGER, geom POINT);
CREATE VIRTUAL TABLE zones USING arraydb_records(name TEXT, geom POLYGON);
CREATE TABLE sales(id INTEGER PRIMARY KEY, shop TEXT, amount INTEGER);
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 4000)
INSERT INTO sales SELECT i, 'shop ' || (i % 3), i * 37 % 101 FROM n;
INSERT INTO quakes SELECT id % 9, ST_Point(id * 613 % 1009 + 0.25, id * 389 % 997 + 0.5) FROM sales;
INSERT INTO zones VALUES ('west', ST_MakeEnvelope(0, 0, 600, 900)),
    ('east', ST_MakeEnvelope(500, 100, 1000, 700));
CREATE SQL FUNCTION is_strong(m) AS m > 6;
END
    cp whole.adb lab.adb
    quietly '.shard a 4 shards' '.shard quakes 4 shards' '.shard sales 4 shards' >/dev/null
}

# column JOB NAME, and task_column JOB TASK NAME: from the tables as they are.
column() {
    db "SELECT $2 FROM arraydb_jobs WHERE job = $1"
}

task_column() {
    db "SELECT $3 FROM arraydb_tasks WHERE job = $1 AND task = $2"
}

# is JOB STATE, and task_is JOB TASK STATE: after .jobs.
is() {
    [ "$(quietly ".jobs $1" | cut -d '|' -f 2)" = "$2" ]
}

task_is() {
    quietly ".jobs $1" >/dev/null
    [ "$(task_column "$1" "$2" state)" = "$3" ]
}

# A task that opens the last shard waits for ever, even once the shard is back.
stall() {
    mv "shards/$shard" stalled.adb
    mkfifo "shards/$shard"
}

unstall() {
    mv stalled.adb "shards/$shard"
}

# processes JOB: the ids of those that have its folder as an argument.
processes() {
    column "$1" folder >folder
    grep -lzxFf folder /proc/[0-9]*/cmdline 2>/dev/null | cut -d / -f 3
}

has_no_processes() {
    [ -z "$(processes "$1")" ]
}

# stalled_process JOB: waits for the one that is stalled, and prints its id.
stalled_process() {
    eventually finds_stalled_process "$1"
}

finds_stalled_process() {
    for process in $(processes "$1"); do
        if grep -qsE 'wait_for_partner|pipe_wait' /proc/"$process"/task/*/wchan; then
            echo "$process"
            return
        fi
    done
    return 1
}

# Whether job 1 has its result, without a look at the job.
has_result() {
    [ -e lab.adb-jobs/1-*/result.adb ]
}

# submit OPTIONS: the sum of `a`, as job 1.
submit() {
    prints 1 quietly ".submit --on $on $1 select add_cells(a)"
}

# ---- What must hold with any scheduler ----

# Nobody looks at the job between the kill and its end.
check_a_killed_task_runs_again() {
    make_array
    stall
    submit '--tasks 4'
    process=$(stalled_process 1)
    eventually task_is 1 3 done
    refuses 'job 1 is running, so it has no result yet' db '.collect 1'
    unstall
    kill -KILL "$process"
    eventually has_result
    prints $sum quietly '.collect 1'
    holds notices 'task 4'
    prints 2 column 1 round
    prints '1,1,1,1,2|5' db 'SELECT group_concat(attempts), count(host) FROM arraydb_tasks'
}

check_a_missing_or_changed_shard_is_named_at_once() {
    make_array
    mv "shards/$shard" away.adb
    refuses "$shard" db ".submit --on $on --wait --tasks 2 select add_cells(a)"
    prints '' cat output
    mv away.adb "shards/$shard"
    "$arraydb" "shards/$shard" 'create array extra as marray p in [0:1] values 1'
    refuses "$shard" db ".submit --on $on --wait --tasks 2 --into b a + 1"
    refuses "$shard" db '.collect 2'
    prints 'failed 1,failed 1' db "SELECT group_concat(state || ' ' || round) FROM arraydb_jobs"
    # A task may publish while it is being stopped, and then the next look removes that.
    eventually has_no_processes 1
    eventually has_no_processes 2
    quietly .jobs >/dev/null
    prints '' find lab.adb-jobs -name '*.adb'
}

check_a_cancelled_job_leaves_nothing() {
    make_array
    stall
    submit '--tasks 2'
    stalled_process 1 >/dev/null
    eventually task_is 1 1 done
    db '.cancel 1'
    eventually has_no_processes 1
    is 1 cancelled
    refuses 'job 1 is cancelled' db '.collect 1'
    [ ! -e lab.adb-jobs ]
}

check_paths_and_queries_stay_text() {
    place="it's \"a\" 100%5a %j \$(touch $PWD/run) \`touch $PWD/run\`;
#SBATCH --help"
    for place in "$place" 'back\slash %a'; do
        mkdir -p "$place"
        (
            cd "$place"
            make_array
            query="select add_cells(a), -- it''s %s \$(touch run) \"%a \`touch run\`\"
                max_cells(a)"
            prints 1 quietly "SELECT job FROM arraydb_submit('$query', 'on=$on', 'tasks=2')"
            prints "$sum|1048575" quietly '.collect --wait 1'
        )
    done
    prints '' find . -name run
}
