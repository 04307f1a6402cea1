"""Round trips through the xarray backend."""

import pickle

import numpy as np
import pandas
import pyproj
import pytest
import xarray

import arraydb

FILES = ["A1B_north_america.nc", "eraint_uvz.nc", "oisst_packed.nc", "ostia_monthly.nc"]


@pytest.mark.filterwarnings("ignore::xarray.SerializationWarning")
@pytest.mark.parametrize("name", FILES)
def test_real_datasets_come_back_identical(db, path, samples, name):
    with xarray.open_dataset(samples / "array" / name) as original:
        db.store(original)
        with xarray.open_dataset(path) as copy:
            xarray.testing.assert_identical(copy, original)
            assert copy.dtypes == original.dtypes


def test_an_import_looks_as_xarray_reads_the_file(db, samples):
    file = samples / "array" / "ostia_monthly.nc"
    db.import_file(file, "sst", var="surface_temperature")
    original = xarray.open_dataset(file)["surface_temperature"].reset_coords(drop=True)
    xarray.testing.assert_equal(db["sst"].to_xarray(), original)


def stations():
    return xarray.Dataset(
        {"rain": (("time", "station"), [[1.5, np.nan], [0, 2], [3, 4]], {"flags": ["a", "b"]}),
         "wet": ("station", [True, False]),
         "seen": ("station", np.array(["2020-01-01T00:00:01", "2021-05-05"], "M8[ns]")),
         "lasted": ("time", np.array([1, 2, 90], "m8[m]").astype("m8[ns]"))},
        {"time": ("time", pandas.date_range("2020-02-28", periods=3), {"long_name": "día"}),
         "station": ["Zürich", "B"], "height": 2.0, "lat": ("station", [47.4, 1.0]),
         "unused": [1, 2]},
        {"title": "rain", "nothing": None, "version": 3})


def test_texts_times_and_other_coordinates(db, path):
    db["one"] = stations()
    db["two"] = stations().isel(time=[2, 0])
    xarray.testing.assert_identical(xarray.open_dataset(path, group="one"), stations())
    assert xarray.open_dataset(path).sizes["time_2"] == 2


def test_a_data_array_works_in_queries(db):
    array = xarray.DataArray(
        np.arange(24.0).reshape(4, 2, 3), name="sst", attrs={"units": "K"},
        coords={"time": pandas.date_range("2020-01-30", periods=4), "lat": [10, 20],
                "lon": np.array([0.1, 1.1, 2.1], "f4")}).assign_coords(depth=5)
    db["sst"] = array
    db["again"] = array
    xarray.testing.assert_identical(db["sst"].to_xarray(), array)
    assert db.query('avg_cells(sst[time("2020-02"), lat(20)])') == array[2:, 1].mean()
    xarray.testing.assert_equal(db.query_xarray("avg_cells(sst along lat)"),
                                array.mean("lat").drop_vars("depth"))


def test_it_is_lazy(db, path):
    array = db.create("huge", (10 ** 6, 10 ** 6, 4), "i2", dims=["y", "x", "band"])
    array[5, 7] = [1, 2, 3, 4]
    huge = pickle.loads(pickle.dumps(xarray.open_dataset(path)["huge"]))
    part = huge.isel(y=5, x=slice(6, 8), band=[3, 0]).values
    assert np.array_equal(part, [[np.nan, np.nan], [4, 1]], equal_nan=True)


def test_a_failed_store_leaves_nothing(db):
    db["wet"] = [1]
    with pytest.raises(arraydb.QueryError):
        db.store(stations())
    assert list(db) == ["wet"]


def along_x(x, values=(1, 2), attrs=None):
    return xarray.Dataset({"a": ("x", np.asarray(values), attrs)}, {"x": x})


ODD_ONES = {
    "MultiIndex": lambda: stations()[["rain"]].stack(both=["time", "station"]),
    "categories": lambda: along_x(pandas.CategoricalIndex(["b", "a"], ["b", "a", "c"])),
    "intervals": lambda: along_x([1, 5]).groupby_bins("x", [0, 2, 9]).mean(),
    "zone": lambda: along_x(pandas.date_range("2020", periods=2, tz="Europe/Paris")),
    "NaT": lambda: along_x([1, 2], np.array(["2020-01-01", "NaT"], "M8[ns]")),
    "no text": lambda: along_x([1, 2], np.array(["", np.nan], object)),
    "repeated": lambda: xarray.Dataset({"a": (("x", "x"), np.eye(2))}, {"x": [1, 2]}),
    "blank": lambda: along_x([1, 2]).assign_coords({"c d": ("x", [3, 4])}),
    "attributes": lambda: along_x(("x", [1, 2], {"dtype": "mine", "axis": "X"}), attrs={
        "x:axis": "own", ":z": 2, "k:json": "{", "_Encoding": "q", "one": [1], "none": [],
        "bytes": b"\xff", "when": np.datetime64("2020-01-01"), "nested": {"a": [1, "b"]}}),
}


@pytest.mark.filterwarnings("ignore:Duplicate dimension")
@pytest.mark.parametrize("kind", ODD_ONES)
def test_odd_data_sets_come_back_identical(db, path, kind):
    original = ODD_ONES[kind]()
    db.store(original)
    xarray.testing.assert_identical(xarray.open_dataset(path), original)


def test_arrays_keep_their_own_coordinates(db, path):
    rain = stations().rain
    arrays = {"first": rain.isel(time=0), "second": rain.isel(time=1, station=[1, 0])}
    for name, array in arrays.items():
        db[name] = array
    both = xarray.open_dataset(path)
    for name, array in arrays.items():
        xarray.testing.assert_identical(db[name].to_xarray(), array.rename(name))
        assert "time" not in both[name].coords
    assert both["second"].station_2.values.tolist() == ["B", "Zürich"]


def test_a_grid_mapping_is_the_crs_and_notes_are_not_exported(db, tmp_path):
    for name, code in ("a", 32616), ("b", 32617):
        mapping = xarray.DataArray(0, attrs={"crs_wkt": pyproj.CRS(code).to_wkt()})
        grid = xarray.DataArray(np.eye(2), {"y": ("y", [30, 0], {"axis": "Y"}), "x": [0, 30]},
                                ["y", "x"], name, {"units": "m"}).assign_coords(spatial_ref=mapping)
        db[name] = grid
        xarray.testing.assert_identical(db[name].to_xarray(), grid)
        db.export(tmp_path / f"{name}.nc", name)
        exported = xarray.open_dataset(tmp_path / f"{name}.nc")
        assert sorted(exported[name].attrs) == ["grid_mapping", "units"]
        assert pyproj.CRS(exported[exported[name].grid_mapping].crs_wkt).to_epsg() == code


def test_a_lazy_variable_outlasts_close_and_copies(db, path):
    db["a"] = [1.0, 2]
    with xarray.open_dataset(path) as dataset:
        pass
    assert dataset.a.values.tolist() == [1, 2]
    memory = arraydb.connect(":memory:")
    memory["a"] = [3.0]
    assert memory["a"].to_xarray().copy(deep=True) == 3


def test_dask_may_read_the_database_that_it_fills(db):
    pytest.importorskip("dask.array")
    db["a"] = np.arange(4.0)
    doubled = db["a"].to_xarray().chunk(1) * 2
    db["b"] = doubled
    db["a"][:] = doubled
    assert db["a"][:].tolist() == db["b"][:].tolist() == [0, 2, 4, 6]
