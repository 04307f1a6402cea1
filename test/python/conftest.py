import os
from pathlib import Path

import pytest

import arraydb


@pytest.fixture
def path(tmp_path):
    return tmp_path / "läb ?#%.adb"


@pytest.fixture
def db(path):
    with arraydb.connect(path) as database:
        yield database


@pytest.fixture
def samples():
    folder = Path(os.environ.get("ARRAYDB_TEST_DATA", "/nonexistent"))
    if not folder.is_dir():
        pytest.skip("ARRAYDB_TEST_DATA names no folder")
    return folder
