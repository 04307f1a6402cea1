#!/bin/sh
# tables.sh BUILD DATA EXAMPLE...: tables and arrays together, in the stock sqlite3.
# DATA has the folders array and vector of public files. Databases are left in the current folder.
set -eu
extension=$(cd "$1" && pwd)/arraydb
data=$2
shift 2

# session NAME: runs standard input in a new arraydb file. The first load brings the VFS, and the
# second gives the new connection its functions.
session() {
    rm -f "$1.adb"
    sqlite3 -init /dev/null -batch -bail -cmd ".load '$extension'" \
        -cmd ".open file:$1.adb?vfs=arraydb" -cmd ".load '$extension'"
}

# The air temperature that a climate model gives for three airports, and the state whose airports
# are coldest in its last year. The model counts longitudes from 0 to 360.
stations() {
    session stations <<EOF
SELECT * FROM arraydb_exec('.import --var air_temperature "$data/array/A1B_north_america.nc" air');
.import --csv '$data/vector/us_airports.csv' airports
CREATE TABLE stations AS
    SELECT iata, state, latitude + 0 AS lat, longitude + 360 AS lon FROM airports
    WHERE latitude + 0 BETWEEN 20 AND 55 AND longitude + 0 BETWEEN -130 AND -60;
SELECT iata, round(array_value('avg_cells(air[lat(\$1), lon(\$2)])', lat, lon), 3)
FROM stations WHERE iata IN ('DEN', 'MIA', 'SEA') ORDER BY iata;
SELECT state, count(*), round(avg(value), 3) AS kelvin
FROM stations s JOIN air_cells c
    ON c.lat BETWEEN s.lat - 0.625 AND s.lat + 0.625
    AND c.lon BETWEEN s.lon - 0.9375 AND s.lon + 0.9375
WHERE c.time >= '2099' GROUP BY state ORDER BY kelvin LIMIT 1;
EOF
}

# An experiment's log and its detector's frames, which commit together or not at all. The file has
# one frame, so the later exposures are made up from it.
experiment() {
    take="SELECT * FROM arraydb_exec('update frames set frames[\$1, *:*, *:*] assign (float64) scan[0, *:*, *:*] * \$2',"
    session experiment <<EOF
SELECT * FROM arraydb_exec('.import "$data/array/scan101.nxs" scan');
SELECT * FROM arraydb_exec('create array frames (shot(0:*), y(0:959), x(0:559)) of float64');
CREATE TABLE log(shot INTEGER PRIMARY KEY, sample TEXT, seconds REAL);
BEGIN; INSERT INTO log VALUES (0, 'powder', 1); $take 0, 1); COMMIT;
BEGIN; INSERT INTO log VALUES (1, 'powder', 3); $take 1, 3); COMMIT;
BEGIN; INSERT INTO log VALUES (2, 'dropped', 9); $take 2, 9); ROLLBACK;
SELECT domain FROM arraydb_arrays WHERE name = 'frames';
SELECT shot, array_value('add_cells(frames[\$1, *:*, *:*])', shot) / seconds,
       (SELECT count(*) FROM frames_cells c WHERE c.shot = log.shot AND value > 1e6)
FROM log;
EOF
}

# Four-lepton events of CMS, selected by named cuts. Their mass in bins of 5 GeV peaks at the Z's.
leptons() {
    {
        echo ".import --csv '$data/vector/cms_4mu_2011.csv' csv"
        for name in 4mu_2012 4e_2011 4e_2012 2e2mu_2011 2e2mu_2012; do
            echo ".import --csv --skip 1 '$data/vector/cms_$name.csv' csv"
        done
        echo "CREATE TABLE leptons(event INTEGER, charge INTEGER, pt REAL, e REAL, px REAL, py REAL, pz REAL);"
        for n in 1 2 3 4; do
            echo "INSERT INTO leptons SELECT rowid, Q$n, pt$n, E$n, px$n, py$n, pz$n FROM csv;"
        done
        cat <<EOF
CREATE INDEX by_event ON leptons(event);
CREATE TABLE events AS SELECT rowid AS id FROM csv;
INSERT INTO arraydb_functions(name, args, body) VALUES
    ('above', 'id, cut', 'SELECT count(*) FROM leptons WHERE event = id AND pt > cut'),
    ('neutral', 'id', 'SELECT sum(charge) = 0 FROM leptons WHERE event = id'),
    ('hard', 'id', 'above(id, 20) >= 1 AND above(id, 10) >= 2 AND above(id, 7) = 4'),
    ('mass', 'id', 'SELECT sqrt(pow(sum(e), 2) - pow(sum(px), 2) - pow(sum(py), 2) - pow(sum(pz), 2))
                    FROM leptons WHERE event = id');
SELECT count(*), sum(neutral(id) AND hard(id)) FROM events;
SELECT 5 * CAST(mass(id) / 5 AS INTEGER) AS gev, count(*) FROM events
WHERE neutral(id) AND hard(id) AND mass(id) < 130 GROUP BY gev;
EOF
    } | session leptons
}

for example in "$@"; do
    "$example"
done
