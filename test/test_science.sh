#!/bin/sh
# The examples of doc/examples/science.sh. The answers are those of NumPy, SciPy and xarray on the
# same files, cut to the digits that do not depend on the order of a sum.
. "$(dirname "$0")/support.sh"

# example NAME PATTERN
example() {
    [ -r "${ARRAYDB_TEST_DATA:-}/array" ] || skip
    shown=$(host "$root/doc/examples/science.sh" "$build" "$ARRAYDB_TEST_DATA/array" "$1" | tr '\n' ' ')
    case $shown in
    $2' ') ;;
    *) fail "printed: $shown" "instead of: $2" ;;
    esac
}

test_ndvi() {
    example ndvi '-0.27457210208055755|0.5566909380162761|0.29380981354*|6943'
    [ -s ndvi.tif ]
}

test_el_nino() {
    example el_nino '2010-01-16T12:00:00Z|1.687650*|-1.554214*'
}

test_scans() {
    example scans '9746|169 9746|185 771.69372050*'
}

test_layers() {
    example layers '?0:298,0:300?|19413525|30248'
}

test_edges() {
    example edges '110.480180007*|803.8669044064446|1'
}

test_composite() {
    example composite '{116.6158854*,117.7768719*,117.6764605*}|{184,193,203}|1'
}

test_detector() {
    example detector '?0:555?|0|3878966.01699*|17611.7056061*|29373.3310145*'
}

run_tests
