#!/bin/sh
# The shape of the source tree, and what the libraries export.
. "$(dirname "$0")/support.sh"

layers='base store codec catalog array geo format records shard analysis query plot transfer api sql
    cluster'

# An awk program that knows rank[FOLDER], on the files named.
with_layers() {
    program=$1
    shift
    (cd "$root" && awk -v layers="$(echo $layers)" \
        'BEGIN { for (i = split(layers, names); i > 0; i--) rank[names[i]] = i }'"$program" "$@")
}

# Without the names that the linker and the sanitizers add.
exports() {
    nm --extern-only --defined-only "$@" |
        awk 'NF == 3 && $3 !~ /^(__odr_asan|__bss_start$|_edata$|_end$)/ { print $3 }' | sort
}

test_libraries_export_the_header_and_nothing_else() {
    declared=$({
        sed -n 's/^ARRAYDB_API [^(]*\(arraydb_[a-z0-9_]*\)(.*/\1/p' "$root/arraydb.h"
        echo sqlite3_arraydb_init
    } | sort)
    prints "$declared" exports "$build/libarraydb.a"
    prints "$declared" exports --dynamic "$build/libarraydb.so"
    prints "$declared" exports --dynamic "$build/arraydb.so"
}

test_plugins_export_only_our_names() {
    exports --dynamic "$build"/arraydb_*.so >names
    [ -s names ]
    prints '' sed /^arraydb_/d names
}

test_extension_calls_only_its_hosts_sqlite() {
    nm --dynamic --undefined-only "$build/arraydb.so" >names
    prints '' sed -n /sqlite3/p names
}

test_arraydb_c_lists_every_source_once() {
    sed -n 's/^#include "\(.*\)"/\1/p' "$root/arraydb.c" | sort >listed
    (cd "$root" && ls src/*/*.c) | grep -v ^src/shell/ | sort >present
    diff listed present
}

test_arraydb_c_is_in_layer_order() {
    prints '' with_layers '/^#include "/ {
        split($0, part, "/")
        if (!(part[2] in rank) || rank[part[2]] < last) print
        last = rank[part[2]]
    }' arraydb.c
}

test_includes_point_to_lower_layers() {
    prints '' with_layers '/^#include "\.\.\/[a-z]/ {
        split(FILENAME, from, "/")
        split($0, to, "/")
        if (!(from[2] in rank) || !(to[2] in rank) || rank[to[2]] > rank[from[2]]) print FILENAME, $0
    }' $(cd "$root" && ls src/*/*.[ch])
}

run_tests
