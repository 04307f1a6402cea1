"""Animations and the tiles of zoomable maps, as Pillow reads them."""

from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageSequence

from grids_support import Database

LOWEST, MIDDLE, HIGHEST = (68, 1, 84, 255), (33, 145, 140, 255), (253, 231, 37, 255)


def tiles(name: str) -> dict[str, Any]:
    return {path.stem: np.asarray(Image.open(path).convert("RGBA"))
            for path in Path(f"{name}_tiles").glob("v*/*.png")}


def files() -> dict[Path, bytes]:
    return {path: path.read_bytes() for path in Path().rglob("*")
            if path.is_file() and path.name not in ("db", ".arraydb-map")}


def test_an_animation_has_one_scale(db: Database) -> None:
    db.run("create array c as marray i in [0:2, 0:9, 0:9] values i[0]")
    db.run(".plot c.gif --delay 0.25 --size 400x300 c")
    film = Image.open("c.gif")
    assert (film.info["duration"], film.info["loop"], film.size) == (250, 0, (400, 300))
    frames = [np.asarray(frame.convert("RGBA")) for frame in ImageSequence.Iterator(film)]
    assert [tuple(frame[150, 150]) for frame in frames] == [LOWEST, MIDDLE, HIGHEST]
    assert (frames[0][:35] != frames[1][:35]).any(), "each frame has its label"
    assert (frames[0][:, 330:] == frames[2][:, 330:]).all(), "and the same colour bar"


def test_levels_are_means_and_empty_tiles_are_left_out(db: Database) -> None:
    cells = np.full((1100, 2100), np.nan)
    cells[:300, :600] = np.random.default_rng(1).uniform(0, 222, (300, 600))
    cells[5:100:3, 7:200:2] = np.nan
    cells[-1, -1] = 222
    np.save("a.npy", cells)
    db.run(".import a.npy a")
    db.run(".plot a.html --colours greys --range 0:222 a")
    found = tiles("a")
    sums, counts = (np.pad(plane, [(0, 4096 - 1100), (0, 4096 - 2100)])
                    for plane in (np.nan_to_num(cells), 1.0 * np.isfinite(cells)))
    for level in range(4, -1, -1):
        for y, x in np.ndindex(2 ** level, 2 ** level):
            part = np.s_[256 * y:256 * y + 256, 256 * x:256 * x + 256]
            if counts[part].any():
                tile = found.pop(f"0-0-{level}-{x}-{y}")
                assert np.array_equal(tile[..., 3] > 0, counts[part] > 0)
                means = sums[part] / np.maximum(counts[part], 1)
                assert np.abs(tile[..., 0] - means * 255 / 222)[counts[part] > 0].max() < 2.5
        sums, counts = (plane[::2] + plane[1::2] for plane in (sums, counts))
        sums, counts = (plane[:, ::2] + plane[:, 1::2] for plane in (sums, counts))
    assert not found


def test_shapes_are_drawn_at_every_level(db: Database) -> None:
    db.run(".plot l.html --extent 0:256,0:256 --levels 4 --width 2 --colours #ff0000 "
           "SELECT ST_GeomFromText('LINESTRING(10 250, 20 250)')")
    found = tiles("l")
    assert sorted(found) == [f"0-0-{level}-0-0" for level in range(4)]
    for level in range(4):
        column = found[f"0-0-{level}-0-0"][:, 15 << level, 3]
        assert list(np.flatnonzero(column)) == [(6 << level) - 1, 6 << level]


def test_a_map_is_replaced_only_by_a_whole_one(db: Database) -> None:
    db.run("create array a as marray i in [0:599, 0:599] values i[0] + i[1]")
    db.run(".plot m.html a")
    Path("m_tiles/notes.txt").write_text("mine")
    Path("m_tiles/v1/mine.png").write_text("mine")
    before = files()
    db.refuses(".plot m.html a; div(a, a - 1198)", "zero")
    assert files() == before
    db.run(".plot m.html a[0:9, 0:9]")
    assert {str(path) for path in files()} == {
        "m.html", "m_tiles/notes.txt", "m_tiles/v1/mine.png", "m_tiles/v3/0-0-0-0-0.png"}


def test_a_map_replaces_nothing_else(db: Database) -> None:
    db.run("create array a as marray i in [0:9, 0:9] values i[0]")
    Path("page.html").write_text("<p>mine")
    Path("other_tiles/v1").mkdir(parents=True)
    Path("other_tiles/v1/0-0-0-0-0.png").write_text("mine")
    Path("linked_tiles").symlink_to("other_tiles")
    before = files()
    db.refuses(".plot page.html a", "not replaced")
    db.refuses(".plot other.html a", "taken by something else")
    db.refuses(".plot linked.html a", "taken by something else")
    db.refuses(".plot new.html div(a, a)", "zero")
    db.refuses(".plot new.html a[0, *:*]", "no map")
    assert files() == before and not Path("new_tiles").exists()
