#!/bin/sh
# doc/examples/katrina.sh. The answer is NumPy's, from haversine distances to the track at every
# tenth of a second.
. "$(dirname "$0")/support.sh"

test_airports_that_katrina_passed() {
    [ -r "${ARRAYDB_TEST_DATA:-}/vector" ] || skip
    "$root/doc/examples/katrina.sh" "$build" "$ARRAYDB_TEST_DATA/vector" >passed 2>errors
    prints 'PBI|69.2|08-25 19:41' head -n 1 passed
    holds passed 'MIA|10.8|08-26 00:15'
    holds passed 'MSY|63.4|08-29 13:24'
    prints 206 grep -c '' passed
    prints '3646953490 4303' cksum <passed
}

run_tests
