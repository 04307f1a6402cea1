#!/bin/sh
# count_tests.sh LOG...: adds up the logs of run_test.sh, and fails if any test did.
for log in "$@"; do
    echo "$(tail -n 1 "$log") $log"
done | awk '
    { passed += $1; failed += $2; skipped += $3 }
    $2 > 0 { print "failures in " $4 }
    END {
        printf "%d passed, %d failed, %d skipped\n", passed, failed, skipped
        exit failed > 0 || passed == 0
    }'
