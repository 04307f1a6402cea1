"""Record tables to and from GeoPandas."""

import geopandas
import geopandas.testing
import numpy as np
import pandas
import pytest

import arraydb


def frame_of(texts, crs=4326, **columns):
    geometry = geopandas.GeoSeries.from_wkt(texts)
    return geopandas.GeoDataFrame({**columns, "geom": geometry}, geometry="geom", crs=crs)


def test_columns_and_nulls_come_back(db):
    frame = frame_of(
        ["POINT (1 2)", "POINT Z (3 4 5)", None], name=["é", None, ""], x=[0.5, np.nan, 2],
        n=pandas.array([2 ** 60 + 1, None, 3], "Int64"), flag=[True, False, True],
        time=pandas.to_datetime(["1906-04-18T13:12:00Z", None, "2024-03-01T01:30:00Z"], utc=True))
    db["t"] = frame
    copy = db["t"].to_geopandas()
    assert copy.index.tolist() == [1, 2, 3] and copy.crs == frame.crs
    assert copy.geometry.to_wkt().tolist() == frame.geometry.to_wkt().tolist()
    for column in "name", "x", "n", "flag", "time":
        assert copy[column].isna().tolist() == frame[column].isna().tolist()
        assert copy[column].dropna().tolist() == frame[column].dropna().tolist()


def test_countries(db, samples):
    frame = geopandas.read_file(samples / "vector" / "naturalearth_lowres.shp")
    db["countries"] = frame
    copy = db["countries"].to_geopandas().reset_index(drop=True).rename_geometry("geometry")
    geopandas.testing.assert_geodataframe_equal(copy, frame, check_dtype=False)
    found = db.sql("SELECT name, geom FROM countries WHERE ST_Intersects(geom, ?)",
                   [frame.geometry.representative_point()[frame.name == "Peru"].iloc[0]])
    assert found.to_geopandas().name.tolist() == ["Peru"] and found.to_geopandas().crs == 4326


def test_windows_and_nearest(db):
    db["t"] = frame_of(["POINT (179 0)", "POINT (-179 0)"], kind=["Bar", "Cafe"])
    db["t"].append(frame_of(["POINT (0 0)"]))
    assert len(db["t"]) == 3 and "3 rows of Point" in repr(db["t"])
    assert db["t"].to_geopandas(window=(170, -1, -170, 1)).kind.tolist() == ["Bar", "Cafe"]
    assert len(db["t"].to_geopandas(window=(5, 5, 6, 6), columns=[])) == 0
    nearest = db["t"].nearest(179, 0, 5, where="lower(kind) = 'cafe'")
    assert nearest["_distance"].tolist() == pytest.approx([np.radians(2) * 6371008.8])


def test_rows_that_do_not_fit_are_refused(db):
    db["t"] = frame_of(["POINT (1 1)"])
    for frame, cause in [(frame_of(["POINT (1 1)"], 3857), "3857"),
                         (frame_of(["POINT (1 1)"], more=[1]), "no column more"),
                         (frame_of(["POINT (35 139)"]), "swapped")]:
        with pytest.raises(arraydb.QueryError, match=cause):
            db["t"].append(frame)
    assert len(db["t"]) == 1


def test_what_geopandas_gives_can_be_stored(db):
    square = "((0 0, 2 0, 2 2, 0 2, 0 0))"
    db["t"] = frame_of([f"POLYGON {square}"]).geometry
    db["t"].append(frame_of([f"MULTIPOLYGON ({square})"]))
    db["t"].append(db["t"].nearest(0, 0))
    db["copy"] = db["t"]
    centres = db.sql("SELECT ST_Centroid(geom) AS centre FROM copy").to_geopandas()
    assert centres.geometry.x.tolist() == [1, 1, 1] and centres.crs == 4326


def test_a_declared_table_is_dropped_whole(db):
    db.sql("CREATE VIRTUAL TABLE t USING arraydb_records(geom POINT, srid=4326)")
    assert list(db) == ["t"]
    del db["t"]
    assert list(db) == []
