#!/bin/sh
# The examples in the manual.
exec /usr/bin/python3 -B "$(dirname "$0")/manual/run.py" "$1"
