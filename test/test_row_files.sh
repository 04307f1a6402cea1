#!/bin/sh
# Tables to and from CSV and files of features, through the shell. The counts of the public files
# are those of their sources, and ogrinfo reads the exports.
. "$(dirname "$0")/support.sh"

data=${ARRAYDB_TEST_DATA:-}/vector

# Its notices are left in the file `notices`.
adb() {
    "$build/arraydb" db.adb "$@" 2>notices || {
        cat notices >&2
        return 1
    }
}

lines() {
    printf '%s\n' "$@"
}

feature() {
    printf '{"type":"Feature","properties":%s,"geometry":%s}' "$1" "$2"
}

collection() {
    (IFS=, && printf '{"type":"FeatureCollection","features":[%s]}\n' "$*")
}

test_public_tables() {
    [ -r "$data" ] || skip
    box='ST_Intersects(geom, ST_MakeEnvelope(170, -60, -170, 60, 4326))'
    prints "$(lines '11413|2020-01-27T21:06:44.690Z|2020-02-26T20:58:51.057Z|1|354' '888|44' \
        '20778|693|1975-06-27T00:00:00Z|2024|26' 34 '3376|2|12|9|1')" adb \
        ".import $data/usgs_earthquakes_2020_02.csv quakes" \
        ".import --time year,month,day,hour $data/noaa_atlantic_storms.csv storms" \
        ".import $data/us_airports.csv airports" \
        'SELECT count(*), min(time), max(time), sum(mag IS NULL), sum(depth < 0) FROM quakes' \
        "SELECT count(*), sum(ST_X(geom) > 0) FROM quakes WHERE $box" \
        "SELECT count(*), count(DISTINCT name || year), min(time), substr(max(time), 1, 4),
            count(*) - count(DISTINCT name || time) FROM storms" \
        "SELECT count(*) FROM storms WHERE name = 'Katrina' AND year = 2005" \
        "SELECT count(*), sum(iata IN ('0E0', '0E8')), sum(city = 'NA'), sum(ST_X(geom) > 0),
            sum(name LIKE '%\"%') FROM airports"
}

test_public_events() {
    [ -r "$data" ] || skip
    prints "$(lines '19519|0|2788|1' '278|1')" adb ".import $data/cms_dimuon_upsilon_2011.csv pairs" \
        ".import $data/cms_4*.csv $data/cms_2e*.csv four" \
        "SELECT count(*), sum(Q1 + Q2 != 0), sum(M >= 9.45 AND M < 9.5), max(abs(M - sqrt(pow(E1 + E2, 2)
            - pow(px1 + px2, 2) - pow(py1 + py2, 2) - pow(pz1 + pz2, 2)))) < 0.015 FROM pairs" \
        "SELECT count(*), max(abs(M - sqrt(pow(E1 + E2 + E3 + E4, 2) - pow(px1 + px2 + px3 + px4, 2)
            - pow(py1 + py2 + py3 + py4, 2) - pow(pz1 + pz2 + pz3 + pz4, 2)))) < 0.007 FROM four"
}

test_public_features() {
    [ -r "$data" ] || skip
    kinds="sum(GeometryType(geom) NOT LIKE 'MULTI%'), sum(GeometryType(geom) LIKE 'MULTI%')"
    shapes="sum(ST_NRings(geom)), max(ST_XMax(geom)), sum(name = 'Côte d''Ivoire'), max(ST_SRID(geom))"
    prints "$(lines '177|10654|148|29' '177|10654|289|180.00000000000006|1|4326' \
        '241|99562|1629|180.00000000000003|1|4326' 64 '1249|-89.9999998' '462|25641|279|182' Loire)" adb \
        ".import $data/ne_110m_admin_0_countries.geojson a" ".import $data/naturalearth_lowres.shp b" \
        ".import $data/ne_50m_admin_0_countries.shp c" ".import $data/ne_50m_populated*.geojson d" \
        ".import $data/ne_50m_rivers_lake_centerlines.geojson e" \
        "SELECT count(*), sum(ST_NPoints(geom)), $kinds FROM a" \
        "SELECT count(*), sum(ST_NPoints(geom)), $shapes FROM b" \
        "SELECT count(*), sum(ST_NPoints(geom)), $shapes FROM c" \
        "SELECT count(*) FROM pragma_table_info('c')" \
        'SELECT count(*), round(min(ST_Y(geom)), 7) FROM d' \
        "SELECT count(*), sum(ST_NPoints(geom)), $kinds FROM e" 'SELECT name FROM e WHERE geom IS NULL'
}

test_systems_are_guessed_or_stated() {
    lines x,y 500000,4000000 >far.csv
    lines x,y 5,40 >near.csv
    prints "$(lines 0 4326 32633)" adb '.import far.csv a' '.import near.csv b' \
        '.import --srid 32633 far.csv c' 'SELECT ST_SRID(geom) FROM a' 'SELECT ST_SRID(geom) FROM b' \
        'SELECT ST_SRID(geom) FROM c'
    holds notices 'taken for a plane'
    holds notices 'taken for longitude and latitude'
    refuses 'already in use' adb '.import near.csv a'
    refuses 'row 1' adb '.import --append far.csv b'
}

test_files_join_by_column_name() {
    lines code,v,note,lon,lat 1.50,1,NA,1,2 >a.csv
    lines LAT,LON,V,CODE,note 4,3,2.5,007,7 >b.csv
    lines lon,lat,code 5,6,8.0 >c.csv
    lines lon,lat,v 5,6,x >d.csv
    lines lon,lat,other 5,6,x >e.csv
    prints "$(lines '1.50|1.0||POINT(1 2)' '007|2.5|7|POINT(3 4)' '8.0|||POINT(5 6)')" adb \
        '.import a.csv b.csv t' '.import --append c.csv t' \
        'SELECT code, v, note, ST_AsText(geom) FROM t ORDER BY rowid'
    refuses '"x" does not fit the type float64' adb '.import --append d.csv t'
    refuses "no column 'other'" adb '.import --append e.csv t'
    lines k,n a,1 >plain.csv
    lines n,k NA,1.50 >more.csv
    prints "$(lines 3 'a|1' '1.50|')" adb '.import plain.csv p' '.import --append more.csv p' \
        'SELECT count(*) FROM t' 'SELECT * FROM p'
    refuses 'already in use' adb '.import plain.csv p'
}

test_null_empty_and_real_geometry_stay_apart() {
    lines wkt 'POINT(5 5)' 'POINT EMPTY' NA >a.csv
    set -- '.import a.csv t'
    for format in csv tsv.gz geojson gpkg; do
        set -- "$@" ".export b.$format t" ".import b.$format t_${format%.gz}" \
            "SELECT group_concat(coalesce(ST_IsEmpty(geom), 'null')) FROM
                (SELECT geom FROM t_${format%.gz} ORDER BY rowid)"
    done
    prints "$(lines 0,1,null 0,1,null 0,1,null 0,1,null)" adb "$@"
    refuses 'row 2 has an empty geometry' adb '.export b.fgb t'
    refuses 'row 2 has an empty geometry' adb '.export b.gpx t'
    refuses 'row 2 has a null geometry' adb '.export b.fgb t WHERE rowid != 2'
    prints '' find . -name '.arraydb*' -o -name b.gpx -o -name b.fgb
    lines wkt '"LINESTRING(5 5,6 6)"' 'POINT EMPTY' NA >c.csv
    adb '.import c.csv c' '.export c.shp c' '.export c.kml c' '.export c.gpx c' 2>notices
    grep -q 'Shapefile has no empty geometry, so that of row 2 becomes null' notices
    prints "$(lines '3|1' '3|1')" adb '.import c.shp s' '.import c.kml k' \
        'SELECT count(*), count(geom) FROM s' 'SELECT count(*), count(geom) FROM k'
    prints 3 grep -c '<trk>' c.gpx
}

test_text_exports() {
    lines 'name,n,t,lon,lat' '=1+1,-1,2024-02-29,170,0' '"a ""b""",,,-170,0' '12,3,,0,0' >a.csv
    adb '.import a.csv t' '.export b.csv t' '.export b.json t WHERE n IS NOT 3;' \
        '.export c.csv SELECT name, n * 2 AS name FROM t WHERE n < 0' '.import b.csv u' \
        'CREATE TABLE p AS SELECT 1e999 AS v, x'"'00ff'"' AS b' '.export p.json p'
    prints "$(lines name,n,t,lon,lat,WKT "'=1+1,-1,2024-02-29T00:00:00Z,170.0,0.0,POINT(170 0)" \
        '"a ""b""",,,-170.0,0.0,POINT(-170 0)' '"12",3,,0.0,0.0,POINT(0 0)')" cat b.csv
    holds b.json '{"name":"a \"b\"","n":null,"t":null,"lon":-170.0,"lat":0.0,"geom":"POINT(-170 0)"}'
    prints "$(lines name,name_2 "'=1+1,-2")" cat c.csv
    holds p.json '{"v":1e999,"b":"00FF"}'
    prints '' adb 'SELECT * FROM t EXCEPT SELECT * FROM u'
    adb 'create array a as marray i in [0:2] values 2 * i' '.export a.csv SELECT sum(value) AS s FROM a_cells'
    prints "$(lines s 6)" cat a.csv
    refuses 'no such column' adb '.export b.csv SELECT nothing_ FROM t'
    holds b.csv 'POINT(0 0)'
}

test_gdal_reads_every_export() {
    lines 'name,a_very_long_name,tiny,ok,time,x,y' \
        'Côte,5000000000,1.25e-20,true,2024-02-29T23:30:00.25Z,111319.49079327357,0' 'b,,,,,0,0' >a.csv
    set -- '.import --srid 3857 a.csv t'
    formats='shp shp.zip gpkg fgb geojson kml gpx'
    for format in $formats; do
        set -- "$@" ".export b.$format t"
    done
    adb "$@"
    holds notices 'a_very_long_name is a_very_lon'
    holds notices "'time' is written as text, since Shapefile"
    for format in $formats; do
        ogrinfo -al b.$format >$format 2>&1 &
    done
    wait
    for format in $formats; do
        holds $format 'Feature Count: 2'
        holds $format '= Côte'
        [ $format = gpx ] || holds $format '= 5000000000'
        grep -qE '= (1.25e-20|0.0{19}125)' $format
        grep -qE '= 2024.02.29.23:30:00.250' $format
        [ "$(grep -c 'a_very.* = [0-9]' $format)" = 1 ]
    done
    holds b.gpx '>5000000000<'
    refuses 'GDAL would change a value' adb '.import b.gpx x'
    for format in shp shp.zip gpkg fgb; do
        holds $format 'ID["EPSG",3857]]'
        holds $format 'POINT (111319.490793274 0'
    done
    for format in geojson kml gpx; do
        grep -qE 'POINT \(1(\.0)? 0(\.0)?\)' $format
    done
    prints '' adb '.import b.gpkg g' '.import b.fgb f' '.import b.shp.zip z' \
        'SELECT * FROM t EXCEPT SELECT * FROM g' 'SELECT * FROM t EXCEPT SELECT * FROM f' \
        'SELECT name, a_very_long_name, tiny, geom FROM t EXCEPT SELECT name, a_very_lon, tiny, geom FROM z'
}

test_a_shapefile_is_replaced_whole_or_not_at_all() {
    lines name,wkt 'a,POINT(1 2)' 'b,"LINESTRING(0 0,1 1)"' >a.csv
    touch b.qix
    adb '.import a.csv t' ".export b.shp t WHERE name = 'a'"
    cat b.* >before
    refuses 'only points' adb '.export b.shp t'
    refuses '300 bytes' adb ".export b.shp SELECT printf('%300d', 1) AS wide, geom FROM t LIMIT 1"
    cat b.* | cmp - before
    adb '.export b.shp SELECT ST_Point(1000, 2) AS geom'
    prints 'b.cpg b.dbf b.shp b.shx' echo b.*
}

test_types_and_shapes_of_features() {
    collection "$(feature '{"d":"2024-02-29","t":"2024-03-01T01:30:00+02:00","b":true,
        "n":9007199254740993,"l":["a\"","b"],"r":[0.1,2],"geom":1}' '{"type":"Point","coordinates":[1,2,3]}')" |
        gzip >a.data
    lines id,WKT '1,"CIRCULARSTRING(0 0,1 1,2 0)"' >curve.csv
    lines id,WKT '1,POINT M (1 2 3)' >measured.csv
    ogr2ogr curve.gpkg curve.csv &
    ogr2ogr -dim XYM -nlt POINTM measured.shp measured.csv
    wait
    prints "$(lines '2024-02-29T00:00:00Z|2024-02-29T23:30:00Z|1|9007199254740993|["a\"","b"]|[0.1,2]|1|POINT Z (1 2 3)|4326' \
        'LINESTRING|46')" adb '.import a.data t' '.import curve.gpkg c' \
        'SELECT d, t, b, n, l, r, geom_2, ST_AsText(geom), ST_SRID(geom) FROM t' \
        'SELECT GeometryType(geom), ST_NPoints(geom) / 2 * 2 FROM c'
    holds notices 'curves are stored as lines'
    refuses 'has M values' adb '.import measured.shp m'
}

test_geojson_keeps_microseconds_and_ids() {
    collection '{"type":"Feature","id":0,"properties":{"t":"2024-03-01T01:30:59.999999+02:00",
        "d":"2024-02-29"},"geometry":null}' \
        '{"type":"Feature","id":50,"properties":{"t":null,"d":null},"geometry":null}' >a.geojson
    prints "$(lines '0|2024-02-29T23:30:59.999999Z|2024-02-29T00:00:00Z' '50||')" adb \
        '.import a.geojson t' 'SELECT id, t, d FROM t ORDER BY rowid'
}

test_kml_keeps_columns_named_as_its_own() {
    lines id,visibility,begin,lon,lat a,far,soon,1,2 >a.csv
    prints 'a|far|soon' adb '.import a.csv t' '.export a.kml t' '.import a.kml k' \
        'SELECT id, visibility, "begin" FROM k'
}

test_a_select_keeps_a_system_with_no_code() {
    lines n,x,y 1,0,0 >a.csv
    ogr2ogr -a_srs '+proj=laea +lat_0=50 +lon_0=7' -oo X_POSSIBLE_NAMES=x -oo Y_POSSIBLE_NAMES=y a.fgb a.csv
    adb '.import a.fgb t' '.export b.shp SELECT n, geom FROM t' \
        '.export b.geojson SELECT ST_Centroid(geom) FROM t'
    holds b.prj Lambert_Azimuthal
    grep -qE '\[(7|7\.0+[0-9]?|6\.9{9}[0-9]*), ?(50|50\.0{6}[0-9]*|50\.0|49\.9{6}[0-9]*)\]' b.geojson
}

# Whole layers of points come in Arrow's columns, and with --where one by one.
test_points_in_batches() {
    set -- "CREATE TABLE p AS WITH RECURSIVE s(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM s WHERE i < 17000)
        SELECT i, nullif(i % 3, 0) / 2.0 AS v, iif(i % 5, 'n' || i, NULL) AS name,
            i % 90 AS lon, 1 AS lat FROM s" \
        '.export p.csv p' '.import p.csv t'
    for format in gpkg fgb; do
        set -- "$@" ".export b.$format t" ".import b.$format $format" \
            ".import --where 'i > 0' b.$format slow_$format"
        for table in $format slow_$format; do
            set -- "$@" "SELECT count(*) FROM (SELECT rowid, * FROM t INTERSECT SELECT rowid, * FROM $table)"
        done
    done
    prints "$(lines 17000 17000 17000 17000)" adb "$@"
    lines a,b,c,ok,WKT '1,2,0.5,1,POINT Z(1 2 3)' '9,9,9,0,POINT(9 9)' '-1,,,1,' >a.csv
    echo 'Integer(Int16),Integer,Real(Float32),Integer(Boolean),WKT' >a.csvt
    ogr2ogr -nlt POINTZ -lco FID=key -oo KEEP_GEOM_COLUMNS=NO -nln a a.gpkg a.csv 2>warnings
    cp a.gpkg truths.gpkg
    sqlite3 a.gpkg 'DELETE FROM a WHERE a = 9' 'ALTER TABLE a DROP COLUMN ok'
    prints "$(lines '1|1|2|0.5|POINT Z (1 2 3)' '3|-1|||' 1,0,1)" adb '.import a.gpkg a' \
        'SELECT key, a, b, c, ST_AsText(geom) FROM a ORDER BY rowid' '.import truths.gpkg b' \
        'SELECT group_concat(ok) FROM (SELECT ok FROM b ORDER BY rowid)'
}

test_layers_and_tags() {
    cat >a.osm <<'END'
<?xml version="1.0"?>
<osm version="0.6">
<node id="2" lat="1" lon="1"><tag k="amenity" v="cafe"/><tag k="name" v="Kiosk"/></node>
<node id="1" lat="0" lon="0"><tag k="amenity" v="bank"/></node>
<way id="3"><nd ref="1"/><nd ref="2"/><tag k="highway" v="primary"/></way>
<way id="4"><nd ref="2"/><nd ref="1"/><tag k="highway" v="path"/></way>
</osm>
END
    cat >a.gpx <<'END'
<?xml version="1.0"?>
<gpx version="1.1" creator="a"><wpt lat="1" lon="2"><name>w</name></wpt>
<trk><trkseg><trkpt lat="1" lon="2"><time>2024-01-01T00:00:00Z</time></trkpt>
<trkpt lat="2" lon="3"/></trkseg></trk></gpx>
END
    prints "$(lines Kiosk '3|LINESTRING(0 0,1 1)' '2|2' '1|1|2024-01-01T00:00:00Z')" adb \
        '.import --var points --where amenity=cafe a.osm cafes' \
        '.import --var lines --where highway=primary a.osm roads' '.import a.osm o' '.import a.gpx g' \
        'SELECT name FROM cafes' 'SELECT osm_id, ST_AsText(geom) FROM roads' \
        'SELECT (SELECT count(*) FROM o_points), count(*) FROM o_lines' \
        'SELECT (SELECT count(*) FROM g_waypoints), (SELECT count(*) FROM g_tracks), min(time) FROM g_track_points'
    adb '.import --list a.gpx' >list
    holds list 'tracks|MULTILINESTRING|'
    refuses 'the file has points, lines' adb '.import --var roads a.osm x'
}

test_damaged_files_change_nothing() {
    { echo name,lon,lat && seq -f 'a,%g,1' 150; } >a.csv
    formats='csv.gz shp.zip gpkg fgb geojson kml gpx'
    set -- '.import a.csv t' '.export s.shp t'
    for format in $formats; do
        set -- "$@" ".export b.$format t"
    done
    adb "$@"
    cp db.adb before
    for format in $formats; do
        head -c $(($(wc -c <b.$format) * 3 / 4)) b.$format >cut.$format
        refuses 'truncated' adb ".import cut.$format u"
    done
    for part in shp shx dbf; do
        cp s.$part whole
        head -c $(($(wc -c <whole) / 2)) whole >s.$part
        refuses 'truncated' adb '.import s.shp u'
        mv whole s.$part
    done
    : >empty.gpkg
    refuses 'empty' adb '.import empty.gpkg u'
    echo '<html>Not found</html>' >page.geojson
    refuses 'HTML' adb '.import page.geojson u'
    cmp db.adb before
}

# Two threads take turns at stretches of it, and some whole stretches are deleted.
test_a_large_shapefile_keeps_its_order_and_its_faults() {
    { echo n,lon,lat && seq 60000 | sed 's/.*/&,1,2/'; } >a.csv
    adb '.import a.csv t' '.export s.shp SELECT n, geom FROM t ORDER BY n'
    cp s.shp whole
    ogrinfo -q -oo AUTO_REPACK=NO s.shp -dialect sqlite \
        -sql 'DELETE FROM s WHERE n BETWEEN 2000 AND 21000 OR n > 59990 OR n % 1024 = 0'
    cmp s.shp whole
    prints '40950|1' adb '.threads 2' '.import s.shp u' \
        'SELECT count(*), min(place = id) FROM (SELECT rowid AS id, rank() OVER (ORDER BY n) AS place FROM u)'
    for kept in 26000 34000; do
        head -c $((100 + 28 * kept)) whole >s.shp
        for threads in 1 2; do
            refuses "after $((kept - 19002 - (kept - 20480) / 1024)) features" \
                adb ".threads $threads" '.import s.shp v'
        done
    done
}

test_external_tables() {
    { echo n,lon,lat && seq 170 | sed 's/.*/&,&,1/'; } >a.csv
    window='ST_Intersects(geom, ST_MakeEnvelope(9.5, 0, 12, 1, 4326))'
    prints "$(lines '33|33' '33|33' '170|14535' 170 7 ok)" adb '.import a.csv t' '.export b.gpkg t' \
        '.export b.shp t' '.import --external b.gpkg g' '.import --external b.shp s' \
        "SELECT sum(n), sum(rowid) FROM g WHERE $window" "SELECT sum(n), sum(rowid) FROM s WHERE $window" \
        'SELECT count(*), sum(n) FROM s' "SELECT count(*) FROM t JOIN g ON ST_Intersects(g.geom, t.geom)" \
        'SELECT n FROM g WHERE _near = ST_Point(7.2, 0) LIMIT 1' .check
    refuses 'only read' adb 'DELETE FROM g'
    mkdir elsewhere
    adb '.backup elsewhere/db.adb'
    (cd elsewhere && prints "$(lines 14535 ok)" adb 'SELECT sum(n) FROM g' .check && rm db.adb)
    cp db.adb elsewhere
    (cd elsewhere && refuses 'another copy of the database' adb 'SELECT sum(n) FROM g')
    adb '.export b.gpkg t WHERE n < 3'
    refuses 'has changed' adb 'SELECT sum(n) FROM g'
    prints "$(lines 3 ok)" adb '.import --external b.gpkg g' 'SELECT sum(n) FROM g' 'DROP TABLE s' .check
}

run_tests
