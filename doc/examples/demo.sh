#!/bin/sh
# demo.sh BUILD FOLDER [RELIEF.cdf]: loads the Earth's relief, asks about it in the array language
# and in SQL, and draws it. The files are left in FOLDER.
set -eu
build=$(cd "$1" && pwd)
relief=${3:-/usr/share/ferret-vis/data/etopo5.cdf}
mkdir -p "$2"
cd "$2"
rm -f earth.adb

# ask TITLE COMMAND
ask() {
    printf '\n%s\narraydb> %s\n' "$1" "$2"
    "$build/arraydb" earth.adb '.mode box' '.timer on' "$(printf %s "$2" | tr '\n' ' ')" 2>&1
}

if [ -r "$relief" ]; then
    ask 'ETOPO5, the relief of the Earth in metres, on 2161 x 4320 cells (NOAA, 1988)' \
        ".import $relief earth"
    printf '%d kB as netCDF, %d kB in arraydb\n' \
        $(($(wc -c <"$relief") / 1000)) $(($(wc -c <earth.adb) / 1000))
else
    ask "Without Debian's ferret-datasets, an invented planet stands in for the Earth" \
        '.export flat.tif marray y in [0:1080], x in [0:2159] values (int16) (
            4000 * sin(y / 110.0 + sin(x * 0.0087266)) * cos(x * 0.0116355) * sin(y * 0.0029089)
            + 900 * sin(x * 0.0494510 + 3 * sin(y / 47.0)) * sin(y / 23.0) + 900 * cos(y / 150.0) - 700)'
    gdal_translate -q -a_srs EPSG:4326 -a_ullr -180 90 180 -90 flat.tif planet.tif
    ask 'It is imported as any GeoTIFF is' '.import planet.tif earth'
fi

ask 'How much of the surface lies below sea level?' \
    'select 100 * avg_cells(earth < 0 along lat, lon weighted by area) as percent;'

ask 'How high is the highest cell of the Andes, and how deep the deepest near the Marianas?' \
    'select max_cells(earth[lat(-40:0), lon(-80:-60)]) as andes,
                min_cells(earth[lat(5:25), lon(135:150)]) as marianas;'

ask 'What is the mean height by latitude?' \
    'create array zonal as avg_cells(earth along lon);'

cat >places.sql <<'SQL'
CREATE TABLE places(name, lat, lon);
INSERT INTO places VALUES ('La Paz', -16.5, -68.15), ('Lhasa', 29.65, 91.12),
    ('Nairobi', -1.29, 36.82), ('Amsterdam', 52.37, 4.9), ('Point Nemo', -48.88, -123.39);
CREATE VIRTUAL TABLE zonal USING arraydb('earth.adb', 'zonal');
SELECT array_open('earth.adb');
SQL

# ask_sqlite TITLE QUERY
ask_sqlite() {
    printf '\n%s\nsqlite> %s\n' "$1" "$2"
    printf '%s\n' ".load '$build/arraydb'" '.output /dev/null' '.read places.sql' .output \
        '.mode box' '.timer on' "$2" | sqlite3 -init /dev/null -batch -bail
}

ask_sqlite 'The stock sqlite3 reads that array as a table' \
    'SELECT round(lat) AS lat, round(value) AS metres FROM zonal WHERE lat_index % 180 = 0;'

ask_sqlite 'It also joins a table of places with the relief' \
    "SELECT name, array_value('earth[lat(\$1), lon(\$2)]', lat, lon) AS metres FROM places;"

ask 'A map' '.plot earth.png earth'
printf '\nThe map is %s/earth.png. To go on: %s/arraydb %s/earth.adb\n' "$2" "$1" "$2"
