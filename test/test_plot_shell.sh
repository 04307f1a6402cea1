#!/bin/sh
# Pictures and exports do not depend on where the data are kept.
. "$(dirname "$0")/support.sh"

adb() {
    "$build/arraydb" lab.adb "$@"
}

# draw FOLDER ARRAY
draw() {
    mkdir "$1"
    adb ".plot $1/image.png --size 400 --title '' $2" \
        ".plot $1/line.png --size 400 --title '' $2[3, *:*]" \
        ".plot $1/map.html --label a $2" ".export $1/cells.npy $2 * 2"
}

draw_rows() {
    adb ".plot $1/dots.png --size 400 --by v q" ".plot $1/heat.png --size 400 --heat q WHERE v > 9" \
        ".plot $1/chart.png --size 400 SELECT id, v FROM e ORDER BY id" \
        ".export $1/q.csv SELECT v FROM q ORDER BY v" ".export $1/e.csv SELECT * FROM e ORDER BY id"
}

with_array() {
    adb 'create array a as marray i in [0:255, 0:511] values i[0] * i[1] - 9000'
}

test_shards_give_the_same_files() {
    with_array
    adb 'create table e(id integer primary key, v)' \
        'insert into e with recursive n(i) as (select 1 union all select i + 1 from n where i < 100)
         select i, i * 7 % 101 from n' \
        'create virtual table q using arraydb_records(v integer, geom point)' \
        'insert into q select v, ST_Point(id % 10, id / 10) from e'
    draw whole a
    draw_rows whole
    adb '.shard a 2 s' '.shard --by kd q 3 s' '.shard e 2 s'
    draw parts a
    draw_rows parts
    diff -r whole parts
    rm s/a-00001.adb
    refuses a-00001.adb adb '.plot parts/image.png a'
    refuses a-00001.adb adb '.plot parts/map.html a'
    diff -r -x .arraydb-map whole parts
}

test_an_external_array_gives_the_same_files() {
    with_array
    adb '.export a.npy a' '.import --external a.npy b'
    draw inside a
    draw outside b
    diff -r inside outside
}

test_the_cells_of_a_new_array_can_be_drawn() {
    adb 'select 1' 'create array a as marray x in [0:1] values x' \
        '.plot a.png --size 300 SELECT value FROM a_cells'
    [ -s a.png ]
}

run_tests
