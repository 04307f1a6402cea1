#!/bin/sh
# The examples of doc/examples/maps.sh. The answers are those of shapely, SciPy and NumPy on the same
# files.
. "$(dirname "$0")/support.sh"

# example NAME PATTERN
example() {
    [ -r "${ARRAYDB_TEST_DATA:-}/vector" ] && [ -r /usr/share/ferret-vis/data ] || skip
    shown=$(host "$root/doc/examples/maps.sh" "$build" "$ARRAYDB_TEST_DATA/vector" "$1" | tr '\n' ' ')
    case $shown in
    $2' ') ;;
    *) fail "printed: $shown" "instead of: $2" ;;
    esac
}

test_heights() {
    example heights 'Antarctica|2196.222|12262693.0|-3123.0|4055.0 Lesotho|2030.518|30026.0|1349.0|2370.0'\
' South Africa|1014.5|1221652.0|-2241.0|2370.0 Russia|378.714|16852374.0|-3099.0|2702.0'\
' Vatican|-277.535|1.0|-278.0|-278.0 23'
}

test_storms() {
    example storms '23|1|28.8843|30 24|4|28.9949|40 25|5|29.2485|70 26|4|29.4182|85 27|4|29.439|100'\
' 28|4|29.4044|150 29|5|29.1391|140 30|0||50 31|0||30'
}

test_quakes() {
    example quakes '?924,859,671,630,239?|267 78.1837229816* 17'
    holds heat.geojson LineString
}

run_tests
