#!/bin/sh
# What `make demo` shows.
. "$(dirname "$0")/support.sh"

demo() {
    host "$root/doc/examples/demo.sh" "$build" . "$@" >shown
    [ -s earth.png ]
}

# The answers are NumPy's, from the same file.
test_relief() {
    [ -r /usr/share/ferret-vis/data/etopo5.cdf ] || skip
    demo
    holds shown '│ 71.389'
    holds shown '│ 5486.0 │ -10376.0 │'
    holds shown '│ -45.0 │ -3881.0 │'
    holds shown '│ Lhasa      │ 4572.0  │'
}

test_invented_planet() {
    demo absent.cdf
    holds shown 'invented planet'
    holds shown '│ Point Nemo │ -'
}

run_tests
