"""Slices and assignments, against NumPy."""

import numpy as np
import pytest

import arraydb
from arraydb import indexing

TYPES = ["?", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f4", "f8", "c8", "c16"]


def same(found, expected):
    assert np.shape(found) == np.shape(expected)
    assert np.array_equal(np.ma.getmaskarray(found), np.ma.getmaskarray(expected))
    assert np.array_equal(np.ma.filled(found, 0), np.ma.filled(expected, 0))
    assert isinstance(found, np.ndarray) == isinstance(expected, np.ndarray)
    assert found is np.ma.masked or found.dtype == expected.dtype


def random_item(rng, length, points):
    def bound():
        return None if rng.random() < 0.3 else int(rng.integers(-length - 2, length + 3))

    kind = rng.integers(10)
    if kind < 5:
        return slice(bound(), bound(), rng.choice([None, 1, 2, 3, 7, 100, -1, -2, -9]))
    if kind < 7:
        return rng.choice([int, np.int16])(rng.integers(-length, length))
    if kind < 9:
        return rng.integers(-length, length, [(points,), (2, 1), (1,)][rng.integers(3)])
    mask = np.zeros(length, bool)
    mask[rng.permutation(length)[:points if points <= length else 1]] = True
    return mask


def random_key(rng, shape):
    if rng.random() < 0.05:
        return rng.random(shape[:rng.integers(1, len(shape) + 1)]) < 0.3
    points = rng.integers(6)
    items = [random_item(rng, length, points) for length in shape]
    start, end = sorted(rng.integers(len(items) + 1, size=2))
    choice = rng.random()
    if choice < 0.3:
        items[start:end] = [...]
    elif choice < 0.4:
        del items[end:]
    if rng.random() < 0.2:
        items.insert(rng.integers(len(items) + 1), None)
    return tuple(items)


def random_cells(rng, shape, dtype, with_nulls):
    cells = rng.integers(0, 100, shape).astype(dtype)
    return np.ma.MaskedArray(cells, rng.random(shape) < 0.2 if with_nulls else False)


@pytest.mark.parametrize("seed", range(len(TYPES)))
def test_random_slices_and_assignments(seed):
    rng = np.random.default_rng(seed)
    dtype = np.dtype(TYPES[seed])
    shape = tuple(rng.integers(1, 20, seed % 4 + 1).tolist())
    twin = random_cells(rng, shape, dtype, seed % 2)
    db = arraydb.connect(":memory:")
    db["a"] = twin
    if dtype.kind != "c":
        db.query(f"alter array a tiling regular [{', '.join(['0:3'] * len(shape))}]")
        db.query(f"create array b as shift(a, [{', '.join(['-5'] * len(shape))}])")
    array = db["b" if dtype.kind != "c" and seed % 3 == 0 else "a"]
    for _ in range(120):
        key = random_key(rng, shape)
        same(array[key], twin[key])
        if rng.random() < 0.4:
            wanted = np.shape(twin[key])
            value = random_cells(rng, wanted[rng.integers(len(wanted) + 1):], dtype, seed % 2)
            twin[key] = array[key] = value
            same(array[...], twin)
    db.check()


@pytest.mark.parametrize("key", [5, -6, (0, 0, 0), [0, 5], (..., ...), 1.5, np.ones(4, bool),
                                 ([0, 1], [0, 1, 2]), np.uint64(2 ** 63)])
def test_bad_indexes(db, key):
    db["a"] = np.zeros((5, 3))
    with pytest.raises(IndexError):
        db["a"][key]
    with pytest.raises(IndexError):
        db["a"][key] = 1


@pytest.mark.parametrize("dtype", ["u1", "f4"])
def test_plain_slices_take_a_quick_way_to_the_same_cells(db, dtype):
    rng = np.random.default_rng(3)
    twin = np.ma.masked_all((9, 150, 300), dtype)
    array = db.create("a", twin.shape, dtype)
    for turn in range(60):
        items = [int(rng.integers(-length, length)) if rng.random() < 0.2 else
                 slice(*sorted(rng.integers(-9, length + 9, 2).tolist()), rng.choice([None, 1, 3]))
                 for length in twin.shape]
        key = [tuple(items), items[0], (..., items[2]), (*items, ...), ..., ()][turn % 6]
        same(db["a"][key], twin[key])
        value = np.array(rng.integers(0, 100, np.shape(twin[key])), dtype)
        twin[key] = array[key] = value
        same(db["a"][key], twin[key])
        hole = tuple(rng.integers(twin.shape).tolist())
        twin[hole] = array[hole] = np.ma.masked
    same(array[:2 ** 70:2 ** 70], twin[:1])
    with pytest.raises(IndexError):
        db["a"][2 ** 63]


def test_floats_are_searched_for_nulls_only_if_their_tiles_have_some(db):
    twin = np.ma.array(np.arange(600 * 300, dtype="f4").reshape(600, 300))
    twin[500, 6] = np.ma.masked
    db["a"] = twin
    for key in np.s_[:200:2], np.s_[200::-1, ::3], np.s_[[3, 90], :256]:
        assert db["a"]._read(key)[2]
        same(db["a"][key], twin[key])
    for key in np.s_[::2], np.s_[::-1, ::3], np.s_[[3, 500]], np.s_[[3, 501]], twin.data > 9:
        same(db["a"][key], twin[key])


def test_steps_keep_a_pyramid_true(db):
    db.query("create array a as marray p in [0:599, 0:599] values (int16) p[0] pyramid")
    twin = db["a"][...]
    for key in np.s_[1::2, ::3], np.s_[::97, 5::250]:
        twin[key] = db["a"][key] = -twin[key]
    same(db["a"][...], twin)
    db.check()


def test_small_arrays_share_pages(db, path):
    cells = np.random.default_rng(1).integers(0, 256, (30, 30)).astype("u1")
    with db.transaction():
        for number in range(200):
            db[f"a{number}"] = cells
    assert path.stat().st_size < 2 * 200 * cells.nbytes
    same(db["a77"][...], cells)
    db.check()


def test_an_array_with_no_nulls_is_plain(db):
    db["a"] = np.arange(6, dtype=">i2").reshape(2, 3).T
    assert type(db["a"][:]) is np.ndarray
    assert np.asarray(db["a"]).tolist() == [[0, 3], [1, 4], [2, 5]]
    db["a"][0, 1] = None
    assert db["a"][0].tolist() == [0, None]
    assert type(db["a"][1]) is np.ndarray
    with pytest.raises(arraydb.QueryError, match="has nulls"):
        np.asarray(db["a"])


def test_a_number_that_does_not_fit_changes_nothing(db):
    array = db.create("a", data=[1, 2, 3], dtype="u1")
    for value in [4, 5, 256], -1, np.inf, "7", 1j:
        with pytest.raises(arraydb.QueryError):
            array[:] = value
    assert array[:].tolist() == [1, 2, 3]
    array[:] = [np.nan, 2.9, 255]
    assert array[:].tolist() == [None, 2, 255]


def test_structs(db):
    cells = np.array([(1, 2.5), (3, np.nan)], np.dtype([("n", "u1"), ("x", "f8")], align=True))
    db["a"] = cells
    assert db["a"][:].tolist() == [(1, 2.5), (3, None)]
    db["a"][1] = (7, 8)
    assert db["a"][::-1].tolist() == [(7, 8.0), (1, 2.5)]
    assert db["a"]["n"].tolist() == [1, 7]
    assert db.query("a[0]").tolist() == (1, 2.5)


def test_a_large_assignment_goes_in_slabs(db, monkeypatch):
    monkeypatch.setattr(indexing, "_SLAB_BYTES", 100)
    twin = np.zeros((3, 41, 9), "i4")
    db["a"] = twin
    twin[1, ::-2, 1:] = db["a"][1, ::-2, 1:] = np.arange(21)[:, None]
    same(db["a"][:], twin)


def test_append_and_resize(db):
    db["a"] = np.ones((1, 2), "i2")
    db["a"].append([2, 3])
    db["a"].append([[4, 5], [6, 7]])
    db["a"].append([8, 9, 10, 11], axis=1)
    assert db["a"][:].tolist() == [[1, 1, 8], [2, 3, 9], [4, 5, 10], [6, 7, 11]]
    with pytest.raises(arraydb.QueryError, match="do not fit"):
        db["a"].append(np.ones((3, 1)))
    db["a"].resize((1, 4))
    assert db["a"][:].tolist() == [[1, 1, 8, None]]


def test_append_with_dates(db):
    db.query('create array a (t(0:*) coordinates time, x(0:1)) of float32')
    db.query('alter array a axis t set units = "hours since 2020-01-01"')
    db["a"].append([1, 2], "2020-01-02T01:30")
    db["a"].append([[3, 4]], [48])
    assert db["a"].coordinates("t").tolist() == [25.5, 48]


def test_odd_shapes(db):
    with pytest.raises(arraydb.QueryError, match="1 to 8 axes"):
        db["single"] = 2.5
    db["none"] = np.zeros((0, 3))
    assert db["none"][:].shape == (0, 3)
    assert db.create("sparse", (10 ** 9, 10 ** 9), "u1")[::10 ** 8, 5].tolist() == [None] * 10


def test_attributes_and_names(db):
    name = 'a `b` "c" \\n é'
    array = db.create(name, 2, attrs={"units": "K"}, dims=["x y"])
    array.attrs["valid range"] = np.array([1, 9], "i2")
    array.attrs["gain"] = 0.5
    del array.attrs["units"]
    assert sorted(array.attrs) == ["gain", "valid range"]
    assert array.attrs["valid range"].dtype == "i2" and array.attrs["gain"] == 0.5
    assert list(db) == [name] and array.dims == ("x y",)
    with pytest.raises(arraydb.QueryError, match="in use"):
        db[name] = [1]
    del db[name]
    with pytest.raises(KeyError):
        db[name]


@pytest.mark.parametrize("share", [0.005, 0.6])
def test_masks_over_thousands_of_tiles(db, share):
    rng = np.random.default_rng(1)
    twin = random_cells(rng, (150, 160), "i2", True)
    db["a"] = twin
    db.query("alter array a tiling regular [0:1, 0:1]")
    mask = rng.random(twin.shape) < share
    same(db["a"][mask], twin[mask])
    rows, columns = rng.integers(150, size=(2, 300))
    twin[rows, columns] = db["a"][rows, columns] = np.arange(300)
    same(db["a"][:], twin)


def test_points_among_more_tiles_than_64_bits_count(db):
    array = db.create("a", (2 ** 60,) * 3, "i4")
    points = tuple(np.random.default_rng(2).integers(2 ** 60, size=(3, 20)))
    array[points] = np.arange(20)
    assert array[points].tolist() == list(range(20))


def test_any_integer_is_an_index(db):
    class One:
        def __index__(self):
            return 1

    db["a"] = [5, 6]
    assert db["a"][One()] == 6


def test_a_field_is_assigned(db):
    db["a"] = np.array([(1, 2.5), (3, 4)], [("n", "u1"), ("x", "f8")])
    db["a"]["n"] = np.ma.masked_equal([0, 9], 0)
    assert db["a"][:].tolist() == [(None, 2.5), (9, 4)]


def test_a_copy_keeps_its_axes_and_attributes(db):
    db.query("create array a (t(0:*) coordinates time) of int8")
    db["a"].append(np.ma.masked_equal([0, 2], 0), [10, 20])
    db["a"].attrs["units"] = "K"
    for other in db, arraydb.connect(":memory:"):
        other["b"] = db["a"]
        assert other["b"][:].tolist() == [None, 2] and other["b"].attrs["units"] == "K"
        assert other["b"].coordinates("t").tolist() == [10, 20]
