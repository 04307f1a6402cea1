"""The peers' stores behind one interface, each with its best settings and all cores."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ContextManager

import blosc2
import h5py
import hdf5plugin
import numpy as np
import tensorstore
import tiledb
import zarr

from measure import CORES, Array, sync

Shape = tuple[int, ...]


@dataclass(frozen=True)
class Layout:
    chunks: Shape
    blocks: Shape | None = None  # for a store that cuts its chunks again


class Store:
    """A peer. `layouts` has one layout for each kind of data: cube, band and frames."""

    name: str
    compresses = True
    shares = True  # several threads may read one open array
    layouts: dict[str, Layout]

    def write(self, path: Path, cells: Array, layout: Layout) -> None:
        """Stores a new array, and leaves it to the caller to sync."""
        raise NotImplementedError

    def open(self, path: Path) -> ContextManager[Any]:
        """Gives something to index with slices and integers, which yields NumPy arrays."""
        raise NotImplementedError

    def append(self, path: Path, frames: Array) -> None:
        """Grows a new array a frame at a time, and makes each one durable."""
        raise NotImplementedError


class Hdf5(Store):
    name = "HDF5 + Blosc LZ4"
    layouts = {
        "cube": Layout((16, 32, 32)),
        "band": Layout((128, 128)),
        "frames": Layout((1, 512, 1024)),
    }
    filters: Any = hdf5plugin.Blosc("lz4", 1, hdf5plugin.Blosc.SHUFFLE)
    cache_bytes = 0  # reads that seldom meet a chunk twice are quicker without

    def write(self, path: Path, cells: Array, layout: Layout) -> None:
        with h5py.File(path, "w", libver="latest") as file:
            file.create_dataset("a", data=cells, chunks=layout.chunks, **self.filters)

    @contextmanager
    def open(self, path: Path) -> Iterator[Any]:
        with h5py.File(path, rdcc_nbytes=self.cache_bytes) as file:
            yield file["a"]

    def append(self, path: Path, frames: Array) -> None:
        shape = frames.shape[1:]
        with h5py.File(path, "w", libver="latest") as file:
            array = file.create_dataset(
                "a", (0, *shape), frames.dtype, maxshape=(None, *shape),
                chunks=self.layouts["frames"].chunks, **self.filters)
            for index, frame in enumerate(frames):
                array.resize(index + 1, axis=0)
                array[index] = frame
                file.flush()
                os.fdatasync(file.id.get_vfd_handle())


class PlainHdf5(Hdf5):
    name = "HDF5, uncompressed"
    compresses = False
    filters: Any = {}
    cache_bytes = 1 << 20  # or it would read a chunk row by row


class Blosc2(Store):
    name = "Blosc2 LZ4"
    shares = False
    layouts = {
        "cube": Layout((64, 128, 256), (8, 32, 32)),
        "band": Layout((512, 8192), (64, 256)),
        "frames": Layout((1, 512, 1024), (1, 64, 1024)),
    }

    def __init__(self, codec: Any = blosc2.Codec.LZ4) -> None:
        self.packing = blosc2.CParams(
            codec=codec, clevel=1, filters=[blosc2.Filter.SHUFFLE], nthreads=CORES)

    def write(self, path: Path, cells: Array, layout: Layout | None) -> None:
        """With no layout, Blosc2 chooses one."""
        shapes = {"chunks": layout.chunks, "blocks": layout.blocks} if layout else {}
        blosc2.asarray(cells, urlpath=str(path), mode="w", cparams=self.packing, **shapes)

    @contextmanager
    def open(self, path: Path) -> Iterator[Any]:
        yield blosc2.open(str(path), mmap_mode="r", mode="r", dparams={"nthreads": CORES})

    def append(self, path: Path, frames: Array) -> None:
        layout = self.layouts["frames"]
        array = blosc2.empty(
            (0, *frames.shape[1:]), frames.dtype, chunks=layout.chunks, blocks=layout.blocks,
            urlpath=str(path), mode="w", cparams=self.packing)
        for index, frame in enumerate(frames):
            array.resize((index + 1, *frame.shape))
            array[index] = frame
            sync(path)


class Zarr(Store):
    name = "Zarr + Blosc LZ4"
    layouts = {
        "cube": Layout((32, 91, 120)),
        "band": Layout((1024, 1024)),
        "frames": Layout((1, 512, 1024)),
    }

    def _create(self, path: Path, shape: Shape, dtype: Any, layout: Layout) -> Any:
        codec = zarr.codecs.BloscCodec(cname="lz4", clevel=1, shuffle="shuffle")
        return zarr.create_array(
            path, shape=shape, dtype=dtype, chunks=layout.chunks, compressors=codec,
            config={"write_empty_chunks": True})

    def write(self, path: Path, cells: Array, layout: Layout) -> None:
        self._create(path, cells.shape, cells.dtype, layout)[...] = cells

    @contextmanager
    def open(self, path: Path) -> Iterator[Any]:
        yield zarr.open_array(path, mode="r")

    def append(self, path: Path, frames: Array) -> None:
        array = self._create(path, (0, *frames.shape[1:]), frames.dtype, self.layouts["frames"])
        for index, frame in enumerate(frames):
            array.append(frame[None])
            sync(path / "c" / str(index))
            sync(path / "zarr.json")


class Reader:
    """Indexing by a function."""

    def __init__(self, read: Any) -> None:
        self.read = read

    def __getitem__(self, key: Any) -> Any:
        return self.read(key)


class TensorStore(Store):
    name = "TensorStore + Blosc LZ4"
    layouts = {
        "cube": Layout((32, 64, 64)),
        "band": Layout((256, 256)),
        "frames": Layout((1, 512, 1024)),
    }

    def _open(self, path: Path, syncs: bool = False, **options: Any) -> Any:
        spec = {"driver": "zarr", "kvstore": {"driver": "file", "path": str(path)},
                "context": {"file_io_sync": syncs}, "recheck_cached_metadata": False}
        if options:
            spec["metadata"] = {
                "compressor": {"id": "blosc", "cname": "lz4", "clevel": 1, "shuffle": 1}}
        return tensorstore.open(spec, **options).result()

    def _create(self, path: Path, shape: Shape, dtype: Any, layout: Layout, syncs: bool) -> Any:
        chunks = tensorstore.ChunkLayout(chunk_shape=layout.chunks)
        return self._open(path, syncs, create=True, shape=shape, dtype=dtype, chunk_layout=chunks)

    def write(self, path: Path, cells: Array, layout: Layout) -> None:
        array = self._create(path, cells.shape, cells.dtype, layout, syncs=False)
        array.write(cells, can_reference_source_data_indefinitely=True).result()

    @contextmanager
    def open(self, path: Path) -> Iterator[Any]:
        array = self._open(path)
        yield Reader(lambda key: array[key].read().result())

    def append(self, path: Path, frames: Array) -> None:
        shape = (0, *frames.shape[1:])
        array = self._create(path, shape, frames.dtype, self.layouts["frames"], syncs=True)
        for index, frame in enumerate(frames):
            array = array.resize(exclusive_max=(index + 1, *frame.shape)).result()
            array[index].write(frame).result()


class TileDb(Store):
    name = "TileDB + LZ4"
    layouts = {
        "cube": Layout((16, 61, 60)),
        "band": Layout((256, 256)),
        "frames": Layout((1, 512, 1024)),
    }

    def _create(self, path: Path, cells: Array, layout: Layout) -> None:
        axes = [tiledb.Dim(f"d{axis}", (0, size - 1), min(tile, size), dtype=np.int32)
                for axis, (size, tile) in enumerate(zip(cells.shape, layout.chunks))]
        filters = tiledb.FilterList([tiledb.ByteShuffleFilter(), tiledb.LZ4Filter(1)])
        field = tiledb.Attr("", dtype=cells.dtype, filters=filters)
        tiledb.Array.create(str(path), tiledb.ArraySchema(tiledb.Domain(*axes), [field]))

    def write(self, path: Path, cells: Array, layout: Layout) -> None:
        self._create(path, cells, layout)
        with tiledb.open(str(path), "w") as array:
            array[:] = cells

    def open(self, path: Path) -> ContextManager[Any]:
        return tiledb.open(str(path))

    def append(self, path: Path, frames: Array) -> None:
        """TileDB syncs what it writes. Its domain cannot grow, so it is declared whole."""
        self._create(path, frames, self.layouts["frames"])
        for index, frame in enumerate(frames):
            with tiledb.open(str(path), "w") as array:
                array[index] = frame


STORES = [Hdf5(), Blosc2(), Zarr(), TensorStore(), TileDb(), PlainHdf5()]
