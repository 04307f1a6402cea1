"""Times arraydb beside its peers, and checks every answer. doc/speed.md gives the method."""

import argparse
import platform
import re
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import cellwise
import cluster
import csv_points
import imports
import monthly
import operators
import plots
import points
import record_sql
import rows
import scale
import shapes
import shards
import sizes
import spatial
import tables
import wide
import zonal
import sql
from context import Context
from measure import CORES, Result

ROWS: dict[str, Callable[[Context], Iterator[Result]]] = {
    "store": rows.store_cube,
    "read": rows.read_band,
    "window": rows.read_window,
    "series": rows.read_series,
    "map": rows.read_map,
    "mean": lambda context: rows.Mean(context).results(),
    "along": lambda context: rows.MeanAlongTime(context).results(),
    "monthly": monthly.monthly_means,
    "ndvi": lambda context: rows.Ndvi(context).results(),
    "convolve": cellwise.Convolution().results,
    "histogram": cellwise.Histogram().results,
    "values": cellwise.ValueCounts().results,
    "case": cellwise.Case().results,
    "sin": cellwise.Sin().results,
    "exp": cellwise.Exp().results,
    "scale": scale.results,
    "append": rows.append_frames,
    "lookups": sql.lookups,
    "cells": sql.scan,
    "tables": tables.results,
    "load": points.load,
    "record-insert": record_sql.load,
    "record-window": record_sql.window,
    "search": spatial.window,
    "day": spatial.day_and_city,
    "countries": spatial.points_in_countries,
    "shapes": spatial.shape_joins,
    "nearest": spatial.nearest,
    "density": zonal.density,
    "zonal": zonal.zonal_means,
    "extremes": shapes.extremes,
    "closest": shapes.closest,
    "union": shapes.union,
    "meshes": shapes.meshes,
    "plot": plots.heat_map,
    "tiles": plots.pyramid,
    "csv": csv_points.import_csv,
    "features": csv_points.import_features,
    "untuned": wide.untuned,
    "cold": wide.cold,
    "strided": wide.strided,
    "many": wide.many_arrays,
    "growth": wide.growth,
    "shard-array": shards.array,
    "shard-records": shards.records,
    "shard-table": shards.table,
    "shard-many": shards.many,
    "size": sizes.sizes,
    "import": imports.results,
    "job-speedup": cluster.speedup,
    "job-costs": cluster.fixed_costs,
    "job-planning": cluster.planning,
    "operators": operators.operators,
}
LINE = "{:44} {:>12} {:>12}  {:31} {:>7} {:>6}  {}"


def figure(value: float | None, unit: str) -> str:
    if value is None:
        return "-"
    return f"{value:,.0f} {unit}" if value >= 100 else f"{value:#.3g} {unit}"


def report(result: Result, shown: list[dict[str, float]]) -> None:
    """Prints a row, and under it the other contenders unless the last row had the same."""
    ranked = sorted(result.peers.items(), key=lambda peer: peer[1])
    name, best = ranked[0] if ranked else ("", None)
    ratio = verdict = ""
    if best and result.ours:
        ratio = f"{best / result.ours:.2f}x"
        if result.target:
            met = best / result.ours >= result.target or result.ours <= result.enough
            verdict = "met" if met else "MISSED"
    target = f"{result.target:g}x" if result.target else ""
    print(LINE.format(result.title, figure(result.ours, result.unit), figure(best, result.unit),
                      name, ratio, target, verdict).rstrip())
    others = [] if any(result.peers is peers for peers in shown) else ranked[1:]
    for name, value in others + [(f"({name})", value) for name, value in result.beside.items()]:
        print(LINE.format("", "", figure(value, result.unit), name, "", "", "").rstrip())
    shown.append(result.peers)
    print(end="", flush=True)


def processor() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return model[1] if model else platform.machine()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", choices=list(ROWS), help="all, if none is named")
    parser.add_argument("--build", type=Path, default=Path("build"), help="holds libarraydb.so")
    parser.add_argument("--small", action="store_true", help="little data, to try a change")
    only = parser.add_mutually_exclusive_group()
    only.add_argument("--quick", action="store_true", help="time arraydb alone")
    only.add_argument("--peers", action="store_true", help="time the peers alone")
    options = parser.parse_args()

    print(f"{processor()}, {CORES} cores. What is in brackets does not set the bar.")
    print(LINE.format("", "arraydb", "best peer", "", "ratio", "target", "").rstrip())
    with tempfile.TemporaryDirectory(prefix="bench-", dir=options.build) as folder:
        context = Context(options.build.resolve(), Path(folder), options.small,
                          ours=not options.peers, peers=not options.quick)
        shown: list[dict[str, float]] = []
        for name in options.rows or ROWS:
            for result in ROWS[name](context):
                report(result, shown)


if __name__ == "__main__":
    main()
