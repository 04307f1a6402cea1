#!/bin/sh
# The shell's modes, files, parameters, hints and help, in both languages.
. "$(dirname "$0")/support.sh"

adb() {
    "$build/arraydb" "$@"
}

with_data() {
    adb db 'create array wind (height(0:1)) of (east int32, north int32)' \
        'create array rain as <[0:2] 1, 2, 4>' \
        "create table towns (name, size); insert into towns values ('Oslo', 7), ('Lima', null)"
}

test_options_of_the_modes() {
    with_data
    query='select * from towns'
    prints 'name,size
Oslo,7
Lima,' adb -csv -header db "$query"
    prints 'Oslo	7
Lima	NA' adb db --separator '\t' --nullvalue NA "$query"
    prints 'name = Oslo
size = 7

name = Lima
size = -' adb --line db '.nullvalue -' "$query"
    prints 'name;size' adb db '.headers on' '.separator ";"' "$query where 0"
    echo '.mode json' >init
    prints 'json
7' sh -c 'echo ".print 7" | "$0" -bail -batch -init init -cmd .mode db' "$build/arraydb"
    refuses 'needs a value' adb db --separator
    refuses 'no option --cvs' adb db --cvs
    refuses 'expected box, csv' adb db '.mode xml'
}

test_csv_is_as_exported() {
    adb db "create table t (\"=a\" text, b integer); insert into t values ('=1+1', -1), ('''@x', 2),
        ('-', 3), (char(9) || 'x', 4), ('say \"a,b\"', 5), ('12', 6), ('', 7), (null, 8),
        ('two' || char(10) || 'lines', 9), (' x', 10), ('+größe', 11), ('NA', 12)"
    adb db '.export exported.csv t' '.mode csv' '.headers on' '.once shown.csv' 'select * from t'
    cmp exported.csv shown.csv
    holds shown.csv "'=1+1,-1"
    prints '"[[1,2],[3,4]]",5' adb --csv :memory: 'select <[0:1,0:1] 1,2;3,4>, 5'
}

test_json_is_valid() {
    adb --json :memory: \
        "select 'a\"\\' || char(10, 27) || cast(x'ff' as text) as \"k\"\"\", x'00ff' as blob,
            -9e999 as low, null as none, ST_Point(1, 2) as place union all select 1, 2, 3, 4, 5" \
        '.once arrays' 'select nan as n, <[0:2] inf, nan, 1.5> as a, {<[0:1] 1, 2> as u, 3 as v} as s' \
        '.once empty' 'select 1 where 0' >rows
    python3 - <<'PYTHON'
import json, math

def load(path):
    return json.load(open(path), parse_constant=lambda word: 1 / 0)

first, second = load("rows")
assert first == {'k"': 'a"\\\n\x1b\ufffd', "blob": "00ff", "low": -math.inf, "none": None,
                 "place": "POINT(1 2)"}, first
assert list(second.values()) == [1, 2, 3, 4, 5]
assert load("arrays") == [{"n": None, "a": [math.inf, None, 1.5],
                           "s": [{"u": 1, "v": 3}, {"u": 2, "v": 3}]}]
assert load("empty") == []
PYTHON
}

test_markdown_has_no_markup_of_the_data() {
    prints '| a_b                              | n   |
|----------------------------------|----:|
| \<b\>\*x\*\|\[y\](z)<br>\_\`\&\\ |  12 |' adb --markdown :memory: \
        "select '<b>*x*|[y](z)' || char(10) || '_\`&\\' as a_b, 12 as n"
}

test_wide_and_combining_characters() {
    accent=$(printf '\314\201')
    prints "┌────────┐
│ w      │
├────────┤
│ 日本語 │
│ e$accent      │
└────────┘" env LC_ALL=C "$build/arraydb" --box :memory: "select '日本語' w union all select 'e$accent'"
    refuses nme adb :memory: "create table t (a)" "select '日本', nme from t"
    holds errors '                 ^'
}

test_box_in_a_file_leaves_no_row_out() {
    adb --box :memory: "select value from array_cells('marray i in [1:100] values i')" >box
    prints 104 grep -c . box
}

test_output_and_once() {
    with_data
    prints '2
5' adb db '.once one' '.mode list' 'select 1; select 2' '.output more' 'select 3' .threads \
        '.output' 'select 5' '.once listed' '.schema rain'
    prints 1 cat one
    prints 3 head -n 1 more
    holds listed 'create array rain'
    ln db alias
    refuses 'the database itself' adb db '.output alias'
    adb other 'create table t(x)' "attach 'file:plain?vfs=unix' as p" 'create table p.u(x)'
    refuses 'is a database' adb db '.output other'
    refuses 'is a database' adb db '.once plain'
    prints ok adb other .check
    refuses 'cannot write' adb db '.once absent/file'
    prints ok adb db .check
    [ ! -w /dev/full ] || refuses 'cannot write the output' adb db '.once /dev/full' 'select 1'
}

test_read() {
    printf 'select 1;\n.read inner.sql\nselect 4' >outer.sql
    printf 'select\n2;\nselect 3;' >inner.sql
    prints '1
2
3
4' env HOME="$PWD" "$build/arraydb" :memory: '.read ~/outer.sql'
    printf 'select 2;\n\nselect absent;\n' >inner.sql
    refuses 'line 3 of inner.sql' adb :memory: '.read outer.sql'
    echo '.read inner.sql' >inner.sql
    refuses 'more than 32 deep' adb :memory: '.read inner.sql'
    refuses 'cannot open' adb :memory: '.read absent'
}

test_parameters_serve_both_languages() {
    with_data
    prints "2
Oslo|it's 7|text|0.5|1" adb db '.param set $1 1' 'select count_cells(rain > $1)' \
        ".param set :s 'it''s 7'" ".param set t '7'" '.param set 2 0.5' '.param set n null' \
        'select name, :s, typeof(@t), $2, :n is null from towns where size > $1'
    prints 14 adb db '.export rain.npy rain' '.param file 1 rain.npy' 'select add_cells($1 + rain)'
    prints '9
$2|int64|9' adb db '.param set 1 8' '.param set 2 9' '.param unset 1' 'select ?2' .param
    refuses ':s has no value' adb db '.param set s 1' '.param clear' 'select :s'
    refuses '$1 has no value' adb db 'select rain + $1'
    refuses 'expected set NAME VALUE' adb db '.param set 1'
}

test_open() {
    with_data
    prints '7
2' adb first 'create array a as <[0:0] 2>' '.open db' 'select add_cells(rain)' '.open first' \
        'select a[0]'
    refuses 'commit or roll back' adb db begin '.open first'
    refuses 'read' adb --readonly db '.open first' 'drop array a'
}

guesses() {
    refuses "Did you mean $1" adb db "$2"
}

test_did_you_mean() {
    with_data
    guesses 'rain?' 'select add_cells(rian)'
    guesses 'rain?' '.schema Rain'
    guesses 'add_cells?' 'select add_cell(rain)'
    guesses 'avg_cells?' 'select mean(rain)'
    guesses 'north?' 'select wind.nort'
    guesses 'height?' 'select add_cells(wind along heigth)'
    guesses 'along?' 'select add_cells(wind alng height)'
    guesses 'float32?' 'create array a (x(0:1)) of flaot32'
    guesses 'towns?' 'select * from town'
    prints '  select * from town
                ^' sed -n 2,3p errors
    guesses 'size?' 'select t.sise from towns t'
    guesses 'length?' 'select lenght(name) from towns'
    guesses 'where?' 'select * from towns wher size > 1'
    guesses 'select?' 'selct 1'
    guesses 'rain_cells' 'select * from rain'
    guesses '.list?' 'show tables'
    guesses '.schema?' '.shcema'
    guesses '--append?' '.import --apend a b'
    guesses '--title?' '.plot a.png --titel x rain'
    adb db "create array sea (WHEN_(0:1) coordinates time) of int32"
    guesses 'time?' 'select add_cells(sea along tmie)'
    refuses 'An open bound is *' adb db 'select rain[:]'
    refuses 'An open bound is *' adb db 'select rain[1:]'
    refuses 'expected "," or "]"' adb db 'select rain[1 2]'
    guesses 'import?' '.help improt'
    refuses 'semicolon missing' adb db 'select 1
select 2'
    refuses 'no such array' adb db 'select unheard_of'
    prints 0 sh -c 'grep "Did you" errors | wc -l'
}

test_schema_shows_what_is_external() {
    with_data
    echo '{"type": "Point", "coordinates": [1, 2]}' >spot.geojson
    adb db '.export rain.npy rain' '.import --external rain.npy far' \
        '.import --external spot.geojson spot' '.import spot.geojson near' 2>notices
    adb db .schema >schema
    prints "-- external: read from \"$(pwd -P)/spot.geojson\"
-- external: read from \"$(pwd -P)/rain.npy\"" grep external schema
}

test_examples_of_the_help_run() {
    topics=$(adb :memory: .help | sed -n 's/^\.\([a-z]*\).*/\1/p; s/^A TOPIC.*: //p')
    for topic in $topics; do
        adb :memory: ".help $topic" >help
        prints '' awk 'length > 80' help
        sed -n 's/^  arraydb> //p; s/^      \.\.\.> //p' help >"$topic.txt"
        [ -s "$topic.txt" ] || continue
        mkdir "$topic"
        (cd "$topic" && adb db <"../$topic.txt" >output 2>errors) || fail "$topic" "$(cat "$topic/errors")"
    done
    prints '3
3.5' cat language/output
    [ -s start/grid.png ]
}

run_tests
