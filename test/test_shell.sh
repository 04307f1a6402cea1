#!/bin/sh
# The shell when it is not on a terminal. It needs only the minimal build.
. "$(dirname "$0")/support.sh"

adb() {
    "$build/arraydb" "$@"
}

# script TEXT ARGUMENT...: the shell with TEXT, a format of printf, on standard input.
script() {
    text=$1
    shift
    printf -- "$text" | adb "$@"
}

# npy FILE SHAPE BYTES: a file of uint8, written as NumPy's manual gives the format.
npy() {
    printf "\223NUMPY\1\0v\0%-117s\n$3" "{'descr': '|u1', 'fortran_order': False, 'shape': $2}" >"$1"
}

with_grid() {
    npy grid.npy '(2, 3)' '\1\2\3\4\5\6'
    adb db '.import grid.npy grid'
}

test_options() {
    version=$(sed -n 's/^#define ARRAYDB_VERSION "\(.*\)"/\1/p' "$root/arraydb.h")
    prints "arraydb $version" adb --version
    prints "arraydb $version" adb -version
    adb --help >help
    holds help 'arraydb [OPTIONS] FILE [COMMAND...]'
    refuses 'no option --redonly' adb --redonly db
    refuses 'name a database file' adb
}

test_rows_are_plain() {
    with_grid
    prints '21||3.5|0.1|[0:1,0:2]' adb db 'select add_cells(grid), 1 / 0, avg_cells(grid), 0.1, sdom(grid)'
    prints '[[2,3],[5,6]]' adb db 'select grid[*:*, 1:2]'
    prints '0.30000000000000004' adb db 'select 0.1 + 0.2'
}

test_each_argument_is_a_command() {
    prints '1
2
3
1' adb :memory: 'select 1; select 2' '' '-- nothing' 'select 3;' '.threads 1' .threads .quit 'select 4'
}

test_statements_span_lines() {
    prints '3
a;
b
10
5' script 'select 1 -- not yet;\n+ 2;\nselect "a;\nb";\nselect add_cells(<[0:1,0:1] 1,2;\n3,4>);\n-- it'"'"'s\n.timer off\nselect 5' :memory:
}

test_script_from_windows() {
    prints '1
2' script '\357\273\277.threads 1\r\n.threads\r\nselect\r\n2;\r\n' :memory:
    refuses 'not UTF-8' script '\377\376s\0e\0' :memory:
}

test_first_error_stops() {
    refuses 'on line 3' script 'select 1;\n\nselect nothing;\nselect 2;\n' :memory:
    prints 1 cat output
    refuses nothing adb :memory: 'select 1; select nothing; select 2' 'select 3'
    prints 1 cat output
}

test_error_has_a_caret() {
    with_grid
    refuses 'line 2, column 9' adb db 'select 1; select "é",
  "é" + nothing'
    prints '    "é" + nothing
          ^' tail -n 2 errors
    refuses 'column 8' adb db '.export out.npy grid + nothing'
    prints '  grid + nothing
         ^' tail -n 2 errors
}

test_wrong_commands() {
    refuses 'no command .lst' adb db .lst
    refuses 'usage: .export FILE QUERY' adb db '.export out.npy'
    refuses 'usage: .list' adb db '.list all'
    refuses 'no option --vat' adb db '.import --vat x a.npy a'
    refuses '--var needs a value' adb db '.import a.npy a --var'
    refuses 'not closed' adb db '.import "a.npy a'
    refuses 'expected off or on' adb db '.timer yes'
    refuses 'whole number' adb db '.threads two'
    [ ! -e db ]
}

test_only_a_write_creates_the_file() {
    prints 2 adb db 'select 1 + 1'
    for command in 'select grid' .list .schema '.export out.npy grid'; do
        refuses 'No such file' adb db "$command"
        holds errors db
    done
    refuses 'column 1' adb db 'craete array a as 1'
    refuses 'absent.npy' adb db '.import absent.npy a'
    refuses 'No such file' adb --readonly db 'select 1'
    [ ! -e db ]
    prints '1
1' adb db '.threads 1' 'select 1' 'create array a as <[0:1] 1,2>' .threads
    prints 3 adb db 'select add_cells(a)'
}

test_foreign_and_truncated_files() {
    seq 1 9000 >text
    refuses 'not an arraydb' adb text .list
    seq 1 9000 | cmp - text
    with_grid
    head -c $(($(wc -c <db) - 4096)) db >cut
    refuses 'truncated' adb cut 'select add_cells(grid)'
}

test_readonly() {
    with_grid
    cp db before
    prints 6 adb --readonly db 'select max_cells(grid)'
    refuses 'read' adb --readonly db 'drop array grid'
    cmp db before
}

test_transactions() {
    adb db begin 'create array a as <[0:0] 1>' rollback begin 'create array b as <[0:0] 2>' commit
    refuses nothing adb db begin 'drop array b' 'select nothing' commit
    adb db begin 'drop array b' 2>errors
    holds errors 'rolled back'
    prints 'b|int32|[0:0]' adb db .list
}

test_import_of_several_files_is_one_transaction() {
    with_grid
    npy 'next one.npy' '(1, 3)' '\7\10\11'
    npy narrow.npy '(1, 2)' '\0\0'
    refuses narrow.npy adb db '.import --along 0 grid.npy "next one.npy" narrow.npy all'
    refuses 'grid' adb db '.import grid.npy grid'
    refuses 'give a name' adb db '.import grid.npy narrow.npy'
    prints 'grid|uint8|[0:1,0:2]' adb db .list
    adb db ".import --along 0 grid.npy 'next one.npy' all" '.import --append --along 1 grid.npy grid'
    prints '[[1,2,3],[4,5,6],[7,8,9]]|[4,5,6,4,5,6]' adb db 'select all, grid[1, *:*]'
}

test_import_inside_a_transaction() {
    with_grid
    adb db begin '.import grid.npy grid.npy undone' rollback begin '.import grid.npy kept' commit
    prints 'grid|uint8|[0:1,0:2]
kept|uint8|[0:1,0:2]' adb db .list
}

test_export_and_plot() {
    with_grid
    adb db '.export "the row.npy" grid[1, *:*]' '.export quoted.npy "grid[1, *:*]"' \
        '.plot grid.png select grid;'
    prints ' 04 05 06' sh -c 'tail -c 3 "the row.npy" | od -An -tx1'
    cmp 'the row.npy' quoted.npy
    prints PNG sh -c 'head -c 4 grid.png | tail -c 3'
}

test_notices_and_times_stay_out_of_the_output() {
    prints 1 adb :memory: '.timer on' '.export a.npy (int32) (<[0:1] 1,2> / <[0:1] 1,0>)' 'select 1' \
        2>errors
    holds errors 'Notice: '
    prints 2 grep -c '^Time: [0-9.]* ms$' errors
}

test_schema_can_be_run() {
    statement='create array frames (t(0:*), y(-2:5)) of (u float32, n uint16);'
    prints "$statement
-- domain [0:-1,-2:5]" adb db "$statement" '.schema frames'
    with_grid
    adb db .schema | adb copy
    prints "$(adb db '.schema frames')" adb copy '.schema frames'
    refuses 'absent' adb db '.schema absent'
}

test_collections_types_and_functions_are_listed() {
    statements='create type Wind as (u float, v float);
create type Cube as Wind mdarray [x];
create function twice(a) as 2 * a;
create collection winds set (Cube);'
    adb db "$statements" 'insert into winds values <[0:0] {1f, 2f}>'
    prints "$statements" adb db .schema
    prints 'create function twice(a) as 2 * a;' adb db '.schema twice'
    prints 'Wind|type|(u float, v float)
Cube|type|Wind mdarray [x]
twice|function|(a) as 2 * a
winds|set (Cube)|1 array' adb db .list
}

test_check_backup_and_compact() {
    with_grid
    prints ok adb db .check '.backup copy' 'drop array grid' .compact
    prints 'ok
21' adb copy .check 'select add_cells(grid)'
    refuses 'No such file' adb absent .compact
    [ ! -e absent ]
}

test_recover_never_writes_the_damaged_file() {
    with_grid
    adb db 'create array noise as marray x in [0:199999] values sin(x * x)'
    printf damage | dd of=db bs=1 seek=700000 conv=notrunc 2>/dev/null
    cp db before
    refuses Error adb db .check
    holds output noise
    adb db '.recover one' >lost
    holds lost noise
    prints "$(cat lost)" adb other '.recover db'
    prints 'ok
21' adb one .check 'select add_cells(grid)'
    refuses 'makes a new file' adb db '.recover one'
    refuses 'not an arraydb file' adb grid.npy '.recover none'
    [ ! -e none ]
    cmp db before
}

test_boxes() {
    prints '┌───────┬───────┬──────┐
│ word  │ count │ none │
├───────┼───────┼──────┤
│ größe │    12 │      │
└───────┴───────┴──────┘' adb :memory: '.mode box' 'select "größe" as word, 12 as count, 1 / 0 as none'
    adb :memory: 'create array a (x(0:999999999999)) of uint8' '.mode box' 'select a' >box
    holds box '1000000000000 cells of uint8'
    [ "$(wc -l <box)" -lt 30 ]
}

test_full_disk_for_the_output() {
    [ -w /dev/full ] || skip
    refuses 'cannot write the output' sh -c '"$0" :memory: "select 1" >/dev/full' "$build/arraydb"
}

run_tests
