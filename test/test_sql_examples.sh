#!/bin/sh
# The examples of doc/examples/tables.sh. The answers are NumPy's on the same files.
. "$(dirname "$0")/support.sh"

# example NAME ANSWER
example() {
    [ -r "${ARRAYDB_TEST_DATA:-}/vector" ] || skip
    shown=$(host "$root/doc/examples/tables.sh" "$build" "$ARRAYDB_TEST_DATA" "$1" | tr '\n' ' ')
    [ "$shown" = "$2 " ] || fail "printed: $shown" "instead of: $2"
}

test_stations() {
    example stations 'DEN|281.152 MIA|298.833 SEA|281.499 MT|71|284.088'
}

test_experiment() {
    example experiment '[0:1,0:959,0:559] 0|17696504895.0|6169 1|17696504895.0|8189'
}

test_leptons() {
    example leptons '278|267 75|1 80|1 85|16 90|17 95|8 100|3 105|1 115|1 120|4 125|8'
}

run_tests
