#!/bin/sh
# run_test.sh LOG COMMAND...: runs a test program that reports as cmocka does, and prints one line,
# or all its output after a failure. The log's last line holds the counts for count_tests.sh.
set -u
log=$1
shift
mkdir -p "$(dirname "$log")"

start=$(date +%s)
CMOCKA_MESSAGE_OUTPUT=stdout timeout "${ARRAYDB_TEST_TIMEOUT:-600}" "$@" >"$log" 2>&1 </dev/null
status=$?
seconds=$(($(date +%s) - start))

# cmocka names failed and skipped tests again at the end, so only a RUN's own verdict counts.
set -- $(awk '
    /\[ RUN      \]/ { running = 1 }
    running && /\[       OK \]/ { passed++; running = 0 }
    running && /\[  FAILED  \]/ { failed++; running = 0 }
    running && /\[  SKIPPED \]/ { skipped++; running = 0 }
    END { print passed + 0, failed + 0, skipped + 0 }' "$log")
passed=$1 failed=$2 skipped=$3
if [ "$failed" = 0 ] && { [ "$status" != 0 ] || [ $((passed + skipped)) = 0 ]; }; then
    echo "exit status $status after $passed tests" >>"$log"
    failed=1
fi

line=$(printf '%-28s %4d passed, %d failed, %d skipped in %d s' \
    "$(basename "$log" .log)" "$passed" "$failed" "$skipped" "$seconds")
if [ "$failed" = 0 ]; then echo "ok   $line"; else printf '%s\nFAIL %s\n' "$(cat "$log")" "$line"; fi
printf '\n%d %d %d\n' "$passed" "$failed" "$skipped" >>"$log"
