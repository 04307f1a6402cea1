#!/bin/sh
# Jobs on a real Slurm, which this starts and stops.
tests=$(cd "$(dirname "$0")/.." && pwd)
. "$tests/support.sh"
root=$(dirname "$tests")
. "$tests/cluster/jobs.sh"
. "$tests/cluster/slurm.sh"
on=slurm

trap 'stop_slurm; rm -rf "$scratch"' EXIT
trap 'exit 1' HUP INT TERM
start_slurm "$scratch/slurm"

# Slurm looks for late jobs twice a minute, so this one is left to run during the other tests.
mkdir "$scratch/late"
(
    set -e
    cd "$scratch/late"
    make_array
    stall
    submit '--tasks 2 --partition short --time 1'
    stalled_process 1 >/dev/null
    unstall
    # A busy controller may find that the time has passed, and then refuses it.
    eventually scontrol update JobId="$(column 1 scheduler_ids | cut -d , -f 1)_2" EndTime=now+1
)
[ $? = 0 ] || fail 'the late job did not start'

test_each_kind_of_query_gives_the_answer_of_one_file() {
    make_everything
    cat >queries <<'END'
select add_cells(a), max_cells(a), count_cells(a > 1000)
select avg_cells(a along 0)
select a[500:520, 480:500] * 2
select marray p in [510:514, 10:14] values a[p[0] - 1, p[1]] + a[p[0] + 1, p[1] + 1]
select density(quakes where mag > 4, [0:7, 0:7])
SELECT rowid, mag FROM quakes WHERE is_strong(mag) ORDER BY rowid
SELECT count(*) FROM quakes WHERE ST_Intersects(geom, ST_MakeEnvelope(100, 100, 700, 600))
SELECT rowid, _distance FROM quakes WHERE _near = ST_Point(500, 500) ORDER BY _distance LIMIT 5
SELECT left_id, right_id FROM spatial_join('quakes', 'zones', 'within') ORDER BY 1, 2
SELECT zone_id, count, sum, min, max FROM zonal_stats('a', 'zones') ORDER BY 1
SELECT ST_Area(geom) FROM convex_hull('quakes')
END
    while read -r query; do
        quietly ".submit --tasks 3 $query" >/dev/null
    done <queries
    by_shop='SELECT shop, sum(amount) AS amount FROM'
    echo "$by_shop sales GROUP BY shop" >>queries
    quietly ".submit --tasks 3 --merge '$by_shop partials GROUP BY shop' $(tail -n 1 queries)" >/dev/null
    job=0
    while read -r query; do
        job=$((job + 1))
        "$arraydb" whole.adb "$query" >expected
        [ -s expected ]
        quietly ".collect --wait $job" >actual
        cmp expected actual || fail "$query"
    done <queries
    "$arraydb" whole.adb '.plot expected.png a' 2>/dev/null
    quietly '.submit --tasks 3 --wait .plot actual.png a'
    cmp expected.png actual.png
    prints 1 db 'SELECT max(round) FROM arraydb_jobs'
    eventually queue_is_empty --partition=main
}

test_a_killed_task_runs_again() {
    check_a_killed_task_runs_again
}

test_a_missing_or_changed_shard_is_named_at_once() {
    check_a_missing_or_changed_shard_is_named_at_once
}

test_a_cancelled_job_leaves_nothing() {
    export SCANCEL_PARTITION=short SQUEUE_PARTITION=short
    check_a_cancelled_job_leaves_nothing
    unset SQUEUE_PARTITION
    eventually queue_is_empty --partition=main
}

test_paths_and_queries_stay_text() {
    check_paths_and_queries_stay_text
}

test_a_job_waits_for_drained_nodes_and_leaves_one_that_fails() {
    make_array
    stall
    scontrol update NodeName=n1,n2 State=DRAIN Reason=test
    export SBATCH_NO_REQUEUE=1 # or Slurm would mend it first
    submit '--tasks 2'
    is 1 queued
    scontrol update NodeName=n1 State=RESUME
    stalled_process 1 >/dev/null
    eventually task_is 1 1 done
    unstall
    scontrol update NodeName=n2 State=RESUME
    scontrol update NodeName=n1 State=DOWN Reason=test
    prints $sum quietly '.collect --wait 1'
    holds notices 'task 2'
    scontrol update NodeName=n1 State=RESUME
}

# It dies before the array is submitted, after that, and after the merge is.
test_the_submitting_shell_may_be_killed() {
    make_array
    mkdir bin
    cat >bin/sbatch <<END
#!/bin/sh
case "\$*" in *-merge*) step=merge ;; *-sentry*) step=sentry ;; *) step=array ;; esac
[ "\$DIES" = "before \$step" ] || '$(command -v sbatch)' "\$@"
case \$DIES in *\$step) kill -KILL \$PPID ;; esac
END
    chmod +x bin/sbatch
    for moment in 'before array' 'after array' 'after merge'; do
        if DIES=$moment PATH=$PWD/bin:$PATH "$arraydb" lab.adb '.submit --tasks 2 add_cells(a)'; then
            fail "it was not killed $moment"
        fi
    done
    quietly .jobs >/dev/null
    for job in 1 2 3; do
        prints $sum quietly ".collect --wait $job"
    done
    prints 2,1,1 db 'SELECT group_concat(attempts) FROM arraydb_tasks WHERE task = 1'
}

test_a_merge_that_is_lost_runs_again() {
    make_array
    mkdir bin
    cat >bin/sbatch <<END
#!/bin/sh
case "\$*" in *-1-merge*) set -- --hold "\$@" ;; esac
exec '$(command -v sbatch)' "\$@"
END
    chmod +x bin/sbatch
    PATH=$PWD/bin:$PATH
    submit '--tasks 2'
    scancel "$(column 1 scheduler_ids | cut -d , -f 2)"
    eventually has_result
    prints $sum quietly '.collect 1'
    prints '2,1,1' db 'SELECT group_concat(attempts) FROM arraydb_tasks'
    eventually queue_is_empty --partition=main
}

test_the_limits_of_the_cluster_are_kept() {
    "$arraydb" lab.adb 'create array a as marray p in [0:8191, 0:511] values 1c' '.shard a 16 shards' \
        >/dev/null 2>&1
    prints 4194304 quietly '.submit --tasks 16 --partition short --memory 50M --wait add_cells(a)'
    holds notices 'allow only 7 tasks'
    prints '180|1' column 1 'time_limit, round'
    refuses 'partition' db '.submit --partition nowhere add_cells(a)'
}

test_a_task_that_times_out_gets_more_time() {
    cd "$scratch/late"
    eventually has_result
    holds lab.adb-jobs/1-*/2.1.log 'DUE TO TIME LIMIT'
    prints $sum quietly '.collect 1'
    prints 'it ran out of its 60 s' task_column 1 2 error
    prints '180|2' column 1 'time_limit, round'
}

run_tests
