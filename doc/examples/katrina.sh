#!/bin/sh
# katrina.sh BUILD DATA: the airports that Katrina passed within 100 km of, and when.
# DATA is the folder of public vector files. The database is left in the current folder.
set -eu
rm -f katrina.adb
"$1/arraydb" katrina.adb <<EOF
.import --x longitude --y latitude "$2/us_airports.csv" airports
.import --x long --y lat "$2/noaa_atlantic_storms.csv" storms

CREATE VIRTUAL TABLE fixes USING arraydb_records(name TEXT, geom POINT, time TIME, srid=4326);
INSERT INTO fixes
    SELECT name, geom, printf('%d-%02d-%02dT%02d:00Z', year, month, day, hour) FROM storms;

SELECT a.iata, round(t.distance / 1000, 1) AS km, strftime('%m-%d %H:%M', t.time) AS passed
FROM tube('airports', 'fixes WHERE name = ''Katrina'' AND time >= ''2005''', 100000) t
JOIN airports a ON a.rowid = t.id ORDER BY t.time, a.iata;
EOF
