#!/bin/sh
# science.sh BUILD DATA EXAMPLE...: daily work on public files, a few statements each.
# DATA is the folder of those files. Databases and pictures are left in the current folder.
set -eu
arraydb=$(cd "$1" && pwd)/arraydb
data=$2
shift 2

# session NAME: runs the statements on standard input in a new database.
session() {
    rm -f "$1.adb"
    "$arraydb" "$1.adb"
}

# The vegetation index of a Landsat 8 scene. The bands are uint16, and their difference is signed.
ndvi() {
    session ndvi <<EOF
.import '$data/landsat8_red_B4.tif' red
.import '$data/landsat8_nir_B5.tif' nir
create function ndvi_of(n, r) as (n - r) / (n + r);
create array ndvi as ndvi_of(nir, red);
select min_cells(ndvi), max_cells(ndvi), avg_cells(ndvi), count_cells(ndvi > 0.4);
.export ndvi.tif ndvi
EOF
}

# The Niño 3.4 index: how far the central Pacific is from its usual temperature for the month.
el_nino() {
    session el_nino <<EOF
.import --var surface_temperature '$data/ostia_monthly.nc' sst
create array box as avg_cells(sst[lat(-5:5), lon(-170:-120)] along lat, lon weighted by area);
create array nino34 as box - avg_cells(box along time by month of year);
select iso_time(coord(nino34, time)[argmax(nino34)]), max_cells(nino34), nino34[time("2008-01")];
EOF
}

# A collection of functional brain scans, and those whose activation inside a mask passes a
# threshold. The mask is the bright tissue of the front half.
scans() {
    session scans <<EOF
.import '$data/fMRI_MB_asc_25.nii' series
create collection scans ShortSet3;
insert into scans values series[*:*, *:*, *:*, 0];
insert into scans values series[*:*, *:*, *:*, 1];
create array mask as avg_cells(series along t) > 500 and marray p in sdom(series[*:*, *:*, *:*, 0]) values p[1] >= 43;
select count_cells(mask), count_cells(s > 1200 and mask) from scans as s;
select avg_cells(s weighted by mask) from scans as s
where count_cells(s > 1200 and mask) / count_cells(mask) > 0.018;
EOF
}

# A map of ten layers, each one bit of a raster, scaled down, coloured and laid over the last.
layers() {
    map='layer(0, 25c)'
    for n in 1 2 3 4 5 6 7 8 9; do
        map="$map overlay layer($n, $((25 * n + 25))c)"
    done
    session layers <<EOF
.import '$data/dem_srtm_int16.tif' dem
create function layer(n, grey) as (char) (bit(scale(dem, 0.25), n) * grey);
create array map as $map;
select sdom(map), add_cells(map), count_cells(map = 250);
.plot layers.png map
EOF
}

# Sobel's edge filter, as rasql writes it and as a convolution.
edges() {
    session edges <<EOF
.import '$data/dem_srtm_int16.tif' dem
create array land as dem[100:1099, 100:1099];
create array k as <[-1:1, -1:1] -1, 0, 1; -2, 0, 2; -1, 0, 1>;
create function slope(a, k) as
    marray p in [101:1098, 101:1098] values
        condense + over q in sdom(k) using a[p[0] + q[0], p[1] + q[1]] * k[q];
create array edges as sqrt(pow(slope(land, k), 2) + pow(slope(land, transpose(k)), 2));
select avg_cells(edges), max_cells(edges),
       all_cells(convolve(land, -k)[sdom(edges)] = slope(land, k));
.plot edges.png edges
EOF
}

# Three slices of a brain as the red, green and blue of one picture. Dividing by the file's slope
# gives its bytes back.
composite() {
    session composite <<EOF
.import '$data/spm152.nii.gz' brain
create function plane(b, z) as transpose((char) round(b[*:*, *:*, z] / 0.36296));
create array picture as flip {plane(brain, 90) as red, plane(brain, 100) as green,
                              plane(brain, 110) as blue} along 0;
select avg_cells(picture), picture[100, 80], all_cells(decode(encode(picture, "png")) = picture);
.export composite.tif picture
EOF
}

# A synchrotron's detector frame, less its dark current, over its flat field, and averaged in
# rings. The file has no calibration frames, so those two are made up.
detector() {
    session detector <<EOF
.import '$data/scan101.nxs' scan
create array frame as scan[0, *:*, *:*];
create array dark as marray p in sdom(frame) values 2 + mod(p[1], 8);
create array flat as marray p in sdom(frame) values 1 + 0.1 * cos(p[0] / 100);
create array corrected as (frame - dark) / (flat / avg_cells(flat));
create array ring as marray p in sdom(frame) values (short) sqrt(pow(p[0] - 480, 2) + pow(p[1] - 280, 2));
create array profile as avg_cells(corrected along 0, 1 by ring);
select sdom(profile), argmax(profile), profile[0], profile[100], profile[500];
EOF
}

for example in "$@"; do
    "$example"
done
