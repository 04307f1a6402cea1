#!/bin/sh
# The examples of an acquisition and its follower.
. "$(dirname "$0")/support.sh"

# Frame n holds n + x + y, and the means of x and y are 31.5 and 23.5.
test_a_follower_sees_each_frame_once_across_two_runs() {
    : >camera.adb
    "$build/examples/follow" camera.adb 20 >seen &
    "$build/examples/acquire" camera.adb 10
    "$build/examples/acquire" camera.adb 10
    wait $!
    prints "$(seq 0 19 | awk '{ print $1, 55 + $1 % 10 }')" cut -d ' ' -f 1,3 seen
    sort -c -u -n -k 2,2 seen
}

test_the_examples_name_a_file_that_they_cannot_open() {
    refuses missing.adb "$build/examples/follow" missing.adb 1
    refuses missing/a.adb "$build/examples/acquire" missing/a.adb 1
}

run_tests
