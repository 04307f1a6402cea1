"""Makes statements of the calls and phrases in the tables of the reference pages.

A rule takes the spans of code that match a pattern, and puts each in the place of {} in a
statement. Names that stand for any value get a sample, and a call with optional arguments is run
with none of them and with all. What is shortened by dots is not run.
"""

import re

LINE = "ST_GeomFromText('LINESTRING(0 0, 4 0, 4 3)', 4326)"
SQUARE = "ST_MakeEnvelope(0, 0, 2, 2, 4326)"
POINT = "ST_Point(139, 35, 4326)"
GEOMETRY = {
    "g": SQUARE, "line": LINE, "point": POINT, "srid": "4326", "type": "3", "n": "1",
    "blob": f"ST_AsEWKB({POINT})", "text": "'POINT(1 2)'", "pattern": "'T********'",
    "style": "'quad_segs=4'", "decimals": "2", "length": "9", "from": "0.25", "to": "0.5",
    **dict.fromkeys("x y z dx dy xmin ymin distance tolerance fraction azimuth".split(), "0.5"),
    **dict.fromkeys(["xmax", "ymax"], "1"),
}
RECORDS = {
    "X": POINT, "R": "1e5", "K": "2", "A": "0", "B": "150", "LEFT": "'quakes'",
    "RIGHT": "'countries'", "PREDICATE": "'within'",
}
ANALYSES = {
    "ROWS": "'quakes'", "DIRECTION": "'ne'", "EXTENT": SQUARE, "TRACK": "'storms'",
    "RADIUS": "1e5", "SLACK": "3600", "COLUMN": "'mag'", "BINS": "4", "LOW": "0", "HIGH": "9",
}
DAYS = "sst[0:2, 0:3, 0:3]"
SELECT = "select {}"

# For each page: (pattern, statement, samples). The first rule that matches a span takes it.
RULES = {
    "language": [
        (r"a\[time", SELECT, {"a": "sst"}),
        (r"a\[(?!p\])|sdom\(", SELECT, {"a": "steps", "b": "steps"}),
        (r"(count|some|all)_cells\(", SELECT, {"b": "a > 9"}),
        (r"\w+\(|a overlay|\(bool\)|x [/!]|e !=|select ", SELECT,
         {**dict.fromkeys("abexy", "k"), "n": "0", "select": ""}),
    ],
    "operators": [
        (r"(shift|extend)\(|transpose\(a\)", SELECT, {}),
        (r"transpose\(|(flip|sort) ", SELECT, {"a": DAYS}),
        ("concat ", SELECT, {"a": DAYS, "b": "sst[3:4, 0:3, 0:3]", "c": "sst[5:5, 0:3, 0:3]"}),
        (r"polygon\(|linestring\(", "select clip(a, {})", {}),
        (r"curtain\(|subspace\(", "select clip(sst, {})", {"MASK": "polygon((1 1, 8 2, 4 9))"}),
        ("countries ", "select clip(dem, {})", {}),
    ],
    "statistics": [
        (r"\w+\(", SELECT, {"a": "steps", "n": "3", "lo": "0", "hi": "9", "least": "2"}),
    ],
    "coordinates": [
        (r"(lat|lon|time)\(", "select max_cells(sst[{}])", {}),
        (r"\w+\(", SELECT, {"a": "sst", "t": "coord(sst, time)"}),
        ("along time", "select avg_cells(sst {})", {}),
        (r"\w+ of (year|day)", "select avg_cells(sst along time by {})", {}),
        ("along y", "select avg_cells(a {})", {"ring": "div(a, 50)"}),
        ("by block", "select avg_cells(a along y, x {})", {}),
    ],
    "analysis": [
        ("quakes where", "select density({}, [0:3, 0:3])", {"$1": "4"}),
        (r"(lon|lat)\(", "select density(quakes, [0:3, 0:3], {})", {}),
        (r"count\(", "select density(quakes, [0:3, 0:3], {})", {"column": "mag"}),
        (r"(smooth|fill_holes)\(", SELECT, {"s": "1", "n": "2"}),
        (r"(polygonize|contours)\(", "SELECT count(*) FROM {}", {"ARRAY": "'a'", "BASE": "5"}),
    ],
    "analysis-records": [
        (r"polygon_union\(", "SELECT * FROM {}", {"ROWS": "'countries'"}),
        (r"\w+\(", "SELECT * FROM {}", ANALYSES),
    ],
    "records": [
        (r"\w+_join\(", "SELECT * FROM {}", RECORDS),
        ("SELECT ", "{}", {}),
        ("WHERE |ORDER BY ", "SELECT mag FROM quakes {}", RECORDS),
        (r"(NOT )?ST_\w+\(|_near =|date\(|time >", "SELECT mag FROM quakes WHERE {}", RECORDS),
    ],
    "statements": [("select |show ", "{}", {}), (r"\w+\(a\)", SELECT, {})],
    "layout": [
        (r"regular \[\d+, \d+, |aligned \[0:\*",
         "create array laid as sst tiling {}; drop array laid", {}),
        (r"(regular|aligned|directional|area of interest|statistic) \[",
         "create array laid as marray p in [0:364, 0:99] values 1c tiling {}; drop array laid", {}),
    ],
    "geometry": [
        (r"ST_Transform\(", "SELECT {}", {**GEOMETRY, "from": "4326", "to": "3857"}),
        (r"ST_GeomFromGeoJSON\(", "SELECT {}", {"text": f"ST_AsGeoJSON({POINT})"}),
        (r"ST_MakePolygon\(", "SELECT {}", {"line": f"ST_ExteriorRing({SQUARE})"}),
        (r"ST_(MakeLine|PointN)\(", "SELECT {}", {**GEOMETRY, "g": LINE}),
        (r"ST_Segmentize\(", "SELECT {}", {**GEOMETRY, "length": "1e5"}),
        (r"ST_\w+\(", "SELECT {}", GEOMETRY),
        ("'quad_segs", f"SELECT ST_Buffer({LINE}, 9, {{}})", {}),
    ],
}


def spans(text):
    rows = re.findall(r"^\|.*", text, re.MULTILINE)
    return [span for row in rows for span in re.findall("`([^`]*)`", row) if "..." not in span]


def forms(span):
    """Without its optional arguments, and with them."""
    least = most = span
    while " [," in least:
        least = re.sub(r" \[,[^][]*\]", "", least)
        most = re.sub(r" \[(,[^][]*)\]", r"\1", most)
    return [least, most]


def fill(form, samples):
    if not samples:
        return form
    names = "|".join(map(re.escape, samples))
    return re.sub(rf"(?<!\w)({names})(?![\w(])", lambda found: samples[found[1]], form)


def whole_statements(text):
    """Those in the last column, and dot commands."""
    cells = re.findall(r"\| ([^|]*) \|$", text, re.MULTILINE)
    found = (span for cell in cells for span in re.findall("`([^`]*)`", cell))
    return [span if span[0] == "." else span + ";" for span in found
            if re.match(r"\.\w+|(select|create|alter) ", span, re.IGNORECASE)]


def examples(page, text):
    if page == "coming-from":
        return whole_statements(text)
    found = []
    left = spans(text)
    for pattern, statement, samples in RULES.get(page, []):
        taken = [span for span in left if re.match(pattern, span)]
        assert taken, f"no table has {pattern}"
        left = [span for span in left if span not in taken]
        found += [statement.format(fill(form, samples)) + ";"
                  for span in taken for form in forms(span)]
    return list(dict.fromkeys(found))
