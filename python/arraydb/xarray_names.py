"""Where an array's attributes keep what xarray has and an array has not.

    AXIS:name    an attribute of the coordinates along an axis, with AXIS:dtype for their type
    :name        an attribute of the whole data set
    name:json    an attribute that is no text and no row of numbers
"""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np

from .errors import QueryError
from .schema import as_attribute

JSON = ":json"
DTYPE = "dtype"
SINGLE = "_single"  # the one axis of a variable that has none
TEXT_MARK = "_Encoding"  # on an array of bytes whose last axis spells texts


def _plain(value: Any) -> Any:
    if isinstance(value, (np.ndarray, np.generic)):
        return value.tolist()
    raise QueryError(f"an attribute cannot hold {value!r}")


def flatten(attributes: Mapping[Any, Any], owner: str | None = None) -> dict[str, Any]:
    flat = {}
    for name, value in attributes.items():
        key = str(name) if owner is None else f"{owner}:{name}"
        is_texts = isinstance(value, (list, tuple, dict)) and any(isinstance(v, str) for v in value)
        try:
            flat[key] = as_attribute(key, None if is_texts else value)
        except QueryError:
            flat[key + JSON] = json.dumps(value, default=_plain)
    return flat


def split(flat: Mapping[str, Any], axes: list[str]) -> dict[str | None, dict[str, Any]]:
    """By owner: None for the array, "" for the data set, and each axis."""
    owned: dict[str | None, dict[str, Any]] = {owner: {} for owner in [None, "", *axes]}
    for key, value in flat.items():
        if key.endswith(JSON) and isinstance(value, str):
            key, value = key.removesuffix(JSON), json.loads(value)
        owner = next((name for name in ["", *axes] if key.startswith(name + ":")), None)
        owned[owner][key if owner is None else key[len(owner) + 1:]] = value
    return owned
