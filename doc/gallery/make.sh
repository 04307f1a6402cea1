#!/bin/sh
# make.sh BUILD: draws the gallery again, by the commands that doc/plots.md shows under it.
set -eu
build=$(cd "$1" && pwd)
data=$(cd "${ARRAYDB_TEST_DATA:?must name the folder of public files (doc/testing.md)}" && pwd)
ferret=/usr/share/ferret-vis/data
cd "$(dirname "$0")"
rm -f "$build/gallery.adb"

{
    cat <<END
.import $ferret/etopo20.cdf relief
.import --var SST $ferret/coads_climatology.cdf sst
.import "$data/array/landsat7_rgb_uint8.tif" andros
.import "$data/array/spm152.nii.gz" brain
.import "$data/array/ostia_monthly.nc" ostia
.import --srid 4326 "$data/vector/usgs_earthquakes_2020_02.csv" quakes
.import --srid 4326 "$data/vector/ne_50m_admin_0_countries.shp" countries
.import "$data/vector/ne_50m_rivers_lake_centerlines.geojson" rivers
END
    sed -n '/^## Gallery/,/^## /s/^\(\.plot .*\)/\1/p' ../plots.md
} | "$build/arraydb" "$build/gallery.adb"
wc -c ./*.png ./*.gif
