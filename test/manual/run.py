"""Runs the manual's examples, a page at a time, and reports as cmocka does.

Blocks of SQL and of dot commands must succeed on the data of world.txt. A transcript, whose
commands follow a prompt, starts from an empty file and must print what it shows. Blocks of C are
compiled and run, and so are calls of the shell from a script and the examples in tables. Jobs run
on this machine. A synopsis is marked as text, and test/python runs the examples of the package.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import tables

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
BUILD = Path(sys.argv[1]).resolve()
PROMPT = "arraydb> "
MORE = "    ...> "

# What $1 stands for, by a part of its statement.
PARAMETERS = {
    "update frames": "marray p in [0:511, 0:511] values 7us",
    "into scans": "marray p in [0:3, 0:3, 0:3] values 1f",
    '"csv"': '"0,1,2,3,4,5,6,7,8,9"',
    "decode(": 'encode(a, "npy")',
}
ON_THIS_MACHINE = {
    "/scratch/": "",
    ".submit ": ".submit --on local ",
    ".collect ": ".collect --wait ",
    "'tasks=": "'on=local', 'tasks=",
}
CREATES = re.compile(r"(?:create (?:array|collection)|CREATE VIRTUAL TABLE) (\w+)(?! USING \w+;)"
                     r"\b|\.import (?!--append|--list).* (\w+)$")
C_PROGRAM = """#include "arraydb.h"
#include <stdio.h>
static uint16_t frame[512][512], window[64][64];
static const double longitudes[] = {179}, latitudes[] = {0}, magnitudes[] = {5};
static const size_t count = 1;
static int faults;
static int note(int rc) { faults += rc != ARRAYDB_OK; return rc; }
%s
int main(void) {
    arraydb *db;
    arraydb_open(":memory:", ARRAYDB_OPEN_CREATE, &db);
    {
%s
    }
    return faults;
}
"""
SQLITE3_PROGRAM = """import io, numpy, sqlite3
sql = sqlite3.connect(":memory:")
sql.enable_load_extension(True)
sql.load_extension("build/arraydb.so")
sql.executescript("SELECT array_open('climate.adb');"
                  "CREATE TABLE sightings AS SELECT 1 id, '2008-01-01' day, -87.5 lat, 5 lon")
%s
assert sst.tolist() == [290]
"""
OPEN_STREET_MAP = """<?xml version="1.0"?><osm version="0.6">
<node id="1" lat="1" lon="1"/><node id="2" lat="2" lon="2"/>
<way id="3"><nd ref="1"/><nd ref="2"/><tag k="highway" v="primary"/></way></osm>"""


class Missing(Exception):
    """An example's data is not on this machine."""


def run(command, folder, script="", **options):
    done = subprocess.run(command, cwd=folder, input=script, errors="replace",
                          stdout=subprocess.PIPE, stderr=subprocess.STDOUT, **options)
    assert done.returncode == 0, done.stdout[-1000:]
    return done.stdout


def shell(folder, script, file="climate.adb"):
    return run([BUILD / "arraydb", file], folder, script)


def make_world(folder):
    (folder / "tiles").mkdir(parents=True)
    script = (HERE / "world.txt").read_text()
    shell(folder, script)
    (folder / "years").mkdir()
    for year in range(2):
        days = f"sst[time(index {year * 100}:{year * 100 + 99})]"
        shell(folder, f".export year.nc {days}")
        shell(folder, ".import year.nc t2m", f"years/{year}.adb")
        (folder / "year.nc").unlink()
    run(["gdal_translate", "-q", "-of", "GRIB", "-a_srs", "EPSG:4326", "dem.tif", "forecast.grib2"],
        folder)
    (folder / "camera.bin").write_bytes(bytes(1024 + 2 * 512 * 512))
    (folder / "city.osm.pbf").write_text(OPEN_STREET_MAP)
    (folder / "build").symlink_to(BUILD)
    kinds = re.findall(r"^create (?:virtual )?(\w+) (\w+)", script, re.MULTILINE | re.IGNORECASE)
    return {name: kind for kind, name in kinds}


def statements(block):
    return re.findall(r"^\..*|^[^.\n](?s:.*?);(?= *(?:--.*)?$)", block, re.MULTILINE)


def run_statements(folder, found, world):
    submits = any(statement.startswith(".submit") for statement in found)
    script = [f".shard {name} 4 shards" for name in ("sst", "quakes") if submits]
    for statement in found:
        statement = statement.replace(".submit ", ".submit --on local --wait ", 1)
        made = CREATES.match(statement)
        name = made and (made[1] or made[2])
        if name in world:
            script.append(f"drop {world.pop(name)} {name};")
        for part, value in PARAMETERS.items():
            if part in statement:
                statement = statement.replace("$1", value)
        script.append(statement)
    shell(folder, "\n".join(script))


def run_in_host(command, folder, script):
    environment = {**os.environ, "LD_PRELOAD": os.environ.get("ARRAYDB_TEST_PRELOAD", ""),
                   "ASAN_OPTIONS": "detect_leaks=0"}
    run(command, folder, script, env=environment)


def run_in_sqlite3(folder, block):
    buoys = "CREATE TABLE buoys AS SELECT 'a' AS name, 0 AS lat, -140 AS lon;\n"
    run_in_host(["sqlite3", "-bail"], folder, buoys + block)


def run_script(folder, block):
    fresh = Path(tempfile.mkdtemp(dir=folder))
    shutil.copy(folder / "oisst-1.nc", fresh / "2007.nc")
    shutil.copy(folder / "oisst-2.nc", fresh / "2008.nc")
    (fresh / "analysis.txt").write_text("select max_cells(sst);")
    run(["sh", "-ec", block], fresh, env={**os.environ, "PATH": f"{BUILD}:{os.environ['PATH']}"})


def run_jobs(folder, block):
    """Each block starts with job 1."""
    shutil.copy(folder / "climate.adb", folder / "jobs.adb")
    for on_cluster, here in ON_THIS_MACHINE.items():
        block = block.replace(on_cluster, here)
    shell(folder, ".shard ndvi 2 shards\n" + block, "jobs.adb")


def run_transcript(folder, block):
    if any(not os.path.exists(path) for path in re.findall(r"/usr/\S+", block)):
        raise Missing
    for step in block.split(PROMPT)[1:]:
        command, _, shown = step.replace("\n" + MORE, " ").partition("\n")
        printed = shell(folder, ".mode box\n" + command, "transcript.adb")
        assert not shown.strip() or printed.strip() == shown.strip(), f"{command}\n{printed}"


def run_c(folder, block):
    if os.environ.get("ARRAYDB_TEST_PRELOAD"):
        return  # the sanitized library needs a sanitized program
    library = [f"-I{ROOT}", f"-L{BUILD}", f"-Wl,-rpath,{BUILD}", "-larraydb"]
    calls = set(re.findall(r"(arraydb_(?!errmsg|cursor_next)\w+)\(", block))
    watched = "\n".join(f"#define {call}(...) note({call}(__VA_ARGS__))" for call in calls)
    run(["cc", "-xc", "-", "-xnone", *library], folder, C_PROGRAM % (watched, block))
    run(["./a.out"], folder)


def run_page(page, folder, world):
    text = page.read_text()
    in_tables = tables.examples(page.stem, text)
    found = []
    for kind, block in re.findall(r"^```(\w*)\n(.*?)^```", text, re.MULTILINE | re.DOTALL):
        if kind == "c":
            run_c(folder, block)
        elif kind == "console":
            run_transcript(folder, block)
        elif kind == "sh" and block.startswith("arraydb "):
            run_script(folder, block)
        elif kind == "python" and "sql.execute" in block:
            run_in_host([sys.executable, "-"], folder, SQLITE3_PROGRAM % block)
        elif block.startswith(PROMPT):
            found += statements(block.removeprefix(PROMPT))[:1]
        elif page.stem == "cluster":
            run_jobs(folder, block)
        elif block.startswith(".load"):
            run_in_sqlite3(folder, block)
        elif kind == "sql" or (not kind and block.startswith(".")):
            found += statements(block)
    run_statements(folder, in_tables + found, dict(world))


def main(scratch):
    world = make_world(scratch / "world")
    for page in [ROOT / "README.md", *sorted(ROOT.glob("doc/*.md"))]:
        if "```" not in page.read_text() and page.stem != "coming-from":
            continue
        print(f"[ RUN      ] {page.name}")
        folder = shutil.copytree(scratch / "world", scratch / page.stem, symlinks=True)
        verdict = "       OK "
        try:
            run_page(page, folder, world)
        except Missing:
            verdict = "  SKIPPED "
        except AssertionError as error:
            print(error)
            verdict = "  FAILED  "
        print(f"[{verdict}] {page.name}")


with tempfile.TemporaryDirectory() as name:
    main(Path(name))
