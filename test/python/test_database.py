"""Queries, transactions, threads, signals and forks."""

import datetime
import gc
import os
import pickle
import re
import runpy
import shutil
import signal
import subprocess
import threading
import time
from pathlib import Path

import numpy as np
import pandas
import pytest

import arraydb

ROOT = Path(__file__).parents[2]
ENDLESS_QUERY = "condense + over i in [0:999999, 0:999999] using sin(i[0] + i[1])"
ENDLESS_SQL = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT %s FROM n"


@pytest.mark.parametrize("page", ["README.md", "doc/python.md"])
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    assert blocks and not Path(arraydb.__file__).is_relative_to(ROOT)
    exec("\n".join(blocks), {})


def test_queries_take_and_give_arrays(db):
    db["a"] = np.array([[1, 2], [3, 4]], "u2")
    assert db.query("avg_cells(a)") == 2.5
    assert db.query("select a * $1 + $2", np.array([10, 100]), 1).tolist() == [[11, 201], [31, 401]]
    assert db.query("add_cells($1)", np.ma.masked_equal([1, 2, 4], 2)) == 5
    assert db.query("select $1, $2, $3, 1 < 2", "é", None, b"\0") == ("é", None, b"\0", True)
    assert db.query("max_cells($1)", np.array([2 ** 64 - 1], "u8")) == 2 ** 64 - 1
    assert db.query("case when a > 1 then a else null end")[0].tolist() == [None, 2]
    assert db.query("/* two */ create array b as a + 1; select min_cells(b)") == 2
    assert db.query("drop array b") is None


def test_errors_have_classes(db, tmp_path):
    with pytest.raises(arraydb.QueryError) as caught:
        db.query("1 + + )")
    assert caught.value.offset == 6
    with pytest.raises(arraydb.NotFoundError, match="nothing"):
        db.query("avg_cells(nothing)")
    with pytest.raises(arraydb.QueryError, match="no such table"):
        db.sql("SELECT * FROM missing")
    with pytest.raises(OSError, match="missing.adb"):
        arraydb.connect(tmp_path / "missing.adb", "r")
    (tmp_path / "text").write_text("no database" * 1000)
    with pytest.raises(arraydb.CorruptError):
        arraydb.connect(tmp_path / "text")
    with pytest.raises(arraydb.FileError):
        arraydb.connect(db.path, "r")["a"] = [1]
    with db.transaction(), pytest.raises(arraydb.BusyError):
        arraydb.connect(db.path, timeout=0.01)["a"] = [1]


def test_sql(db):
    db["a"] = np.array([1.5, 2.5])
    db.sql("CREATE TABLE t(i, x); INSERT INTO t VALUES (?, ?)", [np.int8(0), "é"])
    db.sql_many("INSERT INTO t VALUES (:i, :x)", [{"i": 1, "x": datetime.date(2020, 2, 29)}])
    rows = db.sql("SELECT x, array_value('a[$1]', i) AS v FROM t")
    assert rows == [("é", 1.5), ("2020-02-29", 2.5)]
    assert rows.to_pandas()["v"].tolist() == [1.5, 2.5]
    assert db.sql("SELECT sum(value) FROM a_cells") == [(4.0,)]
    assert db.sql("SELECT array_value('add_cells($1)', ?)", [np.arange(5)]) == [(10,)]


def test_data_frames(db):
    frame = pandas.DataFrame({"n": [1, 2], 'the "x"': [0.5, np.nan], "name": ["007", None],
                              "when": pandas.to_datetime(["2020-01-01T10:00Z", None], utc=True)})
    db["t"] = frame
    pandas.testing.assert_frame_equal(db.sql("SELECT * FROM t").to_pandas(), frame, False)


def test_tables_go_by_name(db):
    db["t"] = pandas.DataFrame({"n": pandas.array([2 ** 60 + 1, None], "Int64")})
    assert list(db) == ["t"] and len(db["t"]) == 2
    assert db["t"].to_pandas()["n"][0] == 2 ** 60 + 1
    del db["t"]
    assert "t" not in db
    db["a"] = [1]
    with pytest.raises(arraydb.QueryError, match="'a' is already in use"):
        db.sql("CREATE TABLE a(x)")


def test_times_that_pandas_lacks_stay_text(db):
    db.sql("CREATE TABLE t(a TIME, b TIME); INSERT INTO t VALUES ('12:30', '2000-02-30T00:00:00Z')")
    assert db["t"].to_pandas().values.tolist() == [["12:30", "2000-02-30T00:00:00Z"]]


def test_parameters(db):
    db["a"] = np.arange(1500)
    db.sql("CREATE TABLE s(x); CREATE TABLE t(x)")
    db.sql_many("INSERT INTO s VALUES (?); INSERT INTO t VALUES (?)",
                ([db["a"][i]] for i in range(1500)))
    assert len(db["s"]) == len(db["t"]) == 1500
    assert db.sql("SELECT ?", [pandas.NA]) == [(None,)]
    with pytest.raises(arraydb.QueryError, match="a list or a dict"):
        db.sql("SELECT ?, ?", "ab")


def test_sql_follows_an_array_that_is_made_anew(db):
    for shape in (2,), (2, 3):
        db["a"] = np.ones(shape)
        assert db.sql("SELECT sum(value) FROM a_cells") == [(np.prod(shape),)]
        del db["a"]


def test_transactions_cover_arrays_and_tables(db, path):
    db.sql("CREATE TABLE log(n)")
    with pytest.raises(ZeroDivisionError), db.transaction():
        db["a"] = [1]
        db.sql("INSERT INTO log VALUES (1)")
        1 / 0
    assert "a" not in db and db.sql("SELECT * FROM log") == []
    with db.transaction():
        db["a"] = [1]
        with pytest.raises(ZeroDivisionError), db.transaction():
            db["a"][0] = 2
            1 / 0
    other = arraydb.connect(path)
    with other.snapshot():
        assert other["a"][0] == 1
        db["a"][0] = 3
        assert other["a"][0] == 1
    assert other.wait(1) and other["a"][0] == 3 and not other.wait(0.01)


@pytest.mark.parametrize("work", [lambda db: db.query(ENDLESS_QUERY),
                                  lambda db: db.sql(ENDLESS_SQL % "count(*)"),
                                  lambda db: db.sql(ENDLESS_SQL % "i"),
                                  lambda db: db.sql("SELECT array_value(?)", [ENDLESS_QUERY]),
                                  lambda db: db.wait()])
def test_ctrl_c_interrupts(db, work):
    """The signal comes from another thread, which runs only if the GIL is released."""
    gc.collect()  # Python drops an exception that is raised in a finalizer
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Timer(0.05, os.kill, [os.getpid(), signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        work(db)
    signal.signal(signal.SIGINT, handler)
    assert db.query("1 + 1") == 2


def test_a_signal_handler_cannot_close_what_is_in_use(db):
    handler = signal.signal(signal.SIGALRM, lambda *_: db.close())
    signal.setitimer(signal.ITIMER_REAL, 0.05)
    with pytest.raises(arraydb.MisuseError, match="middle of a call"):
        db.query(ENDLESS_QUERY)
    signal.signal(signal.SIGALRM, handler)
    assert pickle.loads(pickle.dumps(db)).keys() == []


def test_ctrl_c_at_any_moment_leaves_no_transaction_open():
    db = arraydb.connect(":memory:")
    array = db.create("a", data=[1])
    handler = signal.signal(signal.SIGALRM, signal.default_int_handler)
    gc.collect()
    kept = []  # as a notebook keeps its last traceback
    for turn in range(300):
        try:
            signal.setitimer(signal.ITIMER_REAL, 1e-4 + 1e-6 * turn)
            for _ in range(200):
                with db.transaction():
                    array[0] = 2
            signal.setitimer(signal.ITIMER_REAL, 0)
        except KeyboardInterrupt as error:
            kept.append(error)
        db.sql("BEGIN; COMMIT")
    signal.signal(signal.SIGALRM, handler)
    reader = threading.Thread(target=db.close, daemon=True)
    reader.start()
    reader.join(10)
    assert len(kept) > 200 and not reader.is_alive()


def test_closing_while_threads_work(path):
    with arraydb.connect(path) as db:
        db["a"] = np.ones((300, 300))

    def work(use, ends):
        try:
            while True:
                use()
        except arraydb.MisuseError as error:
            ends.append(str(error))

    for turn in range(10):
        db = arraydb.connect(path)
        array = db["a"]
        uses = [lambda: array[::2], lambda: array.__setitem__(0, 1), lambda: db.query("a + 1"),
                lambda: db.sql("SELECT count(*) FROM a_cells"), lambda: array.shape]
        ends = []
        threads = [threading.Thread(target=work, args=(use, ends)) for use in uses]
        for thread in threads:
            thread.start()
        time.sleep(0.002 * turn)
        db.close()
        for thread in threads:
            thread.join()
        assert ends == ["the database is closed"] * len(uses)
    assert "closed" in repr(array) and "closed" in db._repr_html_()


def test_a_forked_or_pickled_handle_reopens(db):
    db["a"] = [1, 2]
    assert pickle.loads(pickle.dumps(db["a"]))[1] == 2
    with pytest.raises(arraydb.MisuseError, match="memory"):
        pickle.dumps(arraydb.connect(":memory:"))
    with db.snapshot():
        child = os.fork()
        if child == 0:
            try:
                db["a"][0] = 7
            finally:
                os._exit(0)
        assert os.waitpid(child, 0)[1] == 0
        assert db["a"][0] == 1
    assert db["a"][0] == 7


def test_names_stay_text_in_a_notebook(db):
    db.create("<script>", (2, 3), "u2", dims=["y", "x"], attrs={"<b>": "<i>"})
    assert repr(db["<script>"]) == "<arraydb.Array '<script>': (y: 2, x: 3) of uint16>"
    for page in (shown._repr_html_() for shown in [db, db["<script>"], db.sql("SELECT '<b>'")]):
        assert "&lt;" in page and not re.search("<(script|b|i)>", page)


def test_files(db, tmp_path):
    np.save(tmp_path / "in.npy", np.eye(3))
    assert "float64" in db.inspect(tmp_path / "in.npy")[0]
    db.import_file(tmp_path / "in.npy", "a")
    db.import_file([tmp_path / "in.npy"], "a", append=True)
    db.export(tmp_path / "out.npy", "a * 2")
    assert np.array_equal(np.load(tmp_path / "out.npy"), np.vstack([2 * np.eye(3)] * 2))
    db.compact()
    db.backup(tmp_path / "copy.adb")
    assert arraydb.connect(tmp_path / "copy.adb")["a"].shape == (6, 3)


def test_the_source_archive_has_all_that_make_asks_for(tmp_path):
    name = runpy.run_path(str(ROOT / "python" / "backend.py"))["build_sdist"](tmp_path)
    shutil.unpack_archive(tmp_path / name, tmp_path)
    subprocess.run(["make", "--dry-run", "python"], cwd=tmp_path / name.removesuffix(".tar.gz"),
                   env={"PATH": os.environ["PATH"]}, stdout=subprocess.DEVNULL, check=True)


def test_sql_comes_late_to_the_file_that_was_opened(path):
    with arraydb.connect(path) as db:
        db.sql("CREATE TABLE log(n)")
    with arraydb.connect(path) as db:
        db["a"] = np.arange(3)
        with pytest.raises(arraydb.QueryError):
            db["log"] = np.arange(3)
        with pytest.raises(arraydb.QueryError):
            db.create("b", dtype="u1", data=[1, 300])
        moved = path.rename(path.with_name("moved.adb"))
        db.sql("INSERT INTO log SELECT count(*) FROM a_cells")
    assert not path.exists()
    with arraydb.connect(moved, "r") as db:
        assert db.keys() == ["a", "log"]
        assert list(db.sql("SELECT n FROM log")) == [(3,)]


def test_lazy_coordinates_may_be_the_first_to_need_sql(path):
    with arraydb.connect(path) as db:
        db.query("create array a (t(0:*) coordinates, x(0:1)) of uint8")
    with arraydb.connect(path) as db:
        class Lazy:
            def __array__(self, dtype=None, copy=None):
                return np.array([db.query("2.5")])

        db["a"].append([1, 2], Lazy())
        assert db["a"].coordinates("t").tolist() == [2.5]
