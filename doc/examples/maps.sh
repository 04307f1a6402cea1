#!/bin/sh
# maps.sh BUILD DATA EXAMPLE...: records joined with arrays. DATA is the folder of public vector
# files, and the grids are Debian's ferret-datasets. Databases are left in the current folder.
set -eu
arraydb=$(cd "$1" && pwd)/arraydb
data=$2
grids=/usr/share/ferret-vis/data
shift 2

# session NAME: runs the statements on standard input in a new database.
session() {
    rm -f "$1.adb"
    "$arraydb" "$1.adb"
}

# Mean height by country. The relief runs from 20 to 380 degrees east, and the countries from -180.
heights() {
    session heights <<EOF
.import '$grids/etopo60.cdf' relief
.import --srid 4326 '$data/ne_50m_admin_0_countries.shp' countries
SELECT name, round(mean, 3), round(weight / 1e6), round(min), round(max)
FROM zonal_stats('relief', 'countries') JOIN countries ON countries.rowid = zone_id
WHERE name IN ('Antarctica', 'Lesotho', 'Russia', 'South Africa', 'Vatican') ORDER BY mean DESC;
select count_cells(clip(relief, countries where name = 'Peru') > 3000);
EOF
}

# The usual sea temperature under each fix of hurricane Katrina, on its date. The land has none.
storms() {
    session storms <<EOF
.import --var SST '$grids/coads_climatology.cdf' sst
.import --srid 4326 --time year,month,day,hour '$data/noaa_atlantic_storms.csv' storms
SELECT day, count(value), round(avg(value), 4), max(wind)
FROM array_sample('sst', 'storms WHERE name = ''Katrina'' AND year = 2005', 'bilinear')
JOIN storms ON storms.rowid = id GROUP BY day;
EOF
}

# A heat map of earthquakes for each week, by degree, and the areas where they cluster.
quakes() {
    session quakes <<EOF
.import --srid 4326 '$data/usgs_earthquakes_2020_02.csv' quakes
create array weekly as density(quakes where mag > 2, [0:179, 0:359], lon(-180:180), lat(-90:90) by week);
select add_cells(weekly along lat, lon), max_cells(weekly[time("2020-02-09")]);
create array heat as smooth(add_cells(weekly along time), 1.5);
select max_cells(heat);
CREATE VIRTUAL TABLE hot USING arraydb_records(geom POLYGON, srid=4326);
INSERT INTO hot SELECT geom FROM polygonize('heat > 1') WHERE value;
SELECT count(*) FROM hot;
.export heat.geojson SELECT * FROM contours('heat', '[1, 10]')
EOF
}

for example; do
    "$example"
done
