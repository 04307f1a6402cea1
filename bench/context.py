"""What the rows share: the data, the stored files, and the contenders."""

import importlib
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

import datasets
from library import Database, Library, StoredArray
from measure import Array, remove, sync
from stores import STORES, Layout, Store

KINDS = {"cube": "cube", "red": "band", "nir": "band"}


class Context:
    def __init__(self, build: Path, folder: Path, small: bool, ours: bool, peers: bool) -> None:
        self.build = build
        self.folder = folder
        self.small = small
        self.library = Library(build) if ours else None
        self.stores = STORES if peers else []

    @cached_property
    def cube(self) -> Array:
        return datasets.cube((64, 91, 180) if self.small else datasets.CUBE_SHAPE)

    @cached_property
    def bands(self) -> tuple[Array, Array]:
        return datasets.bands(2048 if self.small else datasets.BAND_SIDE)

    @cached_property
    def points(self) -> Array:
        """x and y, as two rows."""
        return datasets.points(datasets.POINT_COUNT // (10 if self.small else 1))

    def data(self, name: str) -> Array:
        return self.cube if name == "cube" else self.bands[["red", "nir"].index(name)]

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        """A path with nothing at it, and a disk with nothing left to write."""
        path = self.folder / "scratch"
        remove(path)
        yield path

    # ---- arraydb ----

    def open(self, path: Path) -> Database:
        assert self.library
        return Database(self.library, path)

    def database(self, *names: str) -> Database:
        """A new handle on a file that holds these data sets."""
        path = self.folder / ("-".join(names) + ".adb")
        if not path.exists():
            with self.open(path) as database:
                for name in names:
                    database.store(name, self.data(name))
        return self.open(path)

    @contextmanager
    def array(self, name: str) -> Iterator[StoredArray]:
        with self.database(name) as database:
            yield StoredArray(database, name, self.data(name))

    def connect(self, path: Path, **options: Any) -> Any:
        """Through the Python package."""
        if "arraydb" not in sys.modules:
            sys.path.insert(0, str(self.build / "python"))
        return importlib.import_module("arraydb").connect(path, **options)

    @contextmanager
    def package_array(self, name: str) -> Iterator[Any]:
        with self.database(name), self.connect(self.folder / f"{name}.adb") as database:
            yield database[name]

    # ---- The peers ----

    def layout(self, store: Store, name: str) -> Layout:
        layout = store.layouts[KINDS[name]]
        chunks = tuple(np.minimum(layout.chunks, self.data(name).shape).tolist())
        return Layout(chunks, layout.blocks)

    @contextmanager
    def peer_array(self, store: Store, name: str) -> Iterator[Any]:
        path = self.folder / f"{name}.{type(store).__name__}"
        if not path.exists():
            store.write(path, self.data(name), self.layout(store, name))
            sync(path)
        with store.open(path) as array:
            yield array
