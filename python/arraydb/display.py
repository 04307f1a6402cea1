"""How objects show themselves at a prompt and in a notebook."""

import html
from collections.abc import Callable, Iterable
from itertools import islice
from typing import Any

from .errors import Error

MOST_ROWS = 50
_MOST_CHARACTERS = 200


def line(kind: str, name: str, summarise: Callable[[], str]) -> str:
    try:
        return f"<arraydb.{kind} {name!r}: {summarise()}>"
    except Error as error:
        return f"<arraydb.{kind} {name!r}: {error}>"


def _cell(tag: str, value: Any) -> str:
    text = f"({len(value)} bytes)" if isinstance(value, bytes) else str(value)
    if len(text) > _MOST_CHARACTERS:
        text = text[:_MOST_CHARACTERS] + "..."
    return f'<{tag} style="text-align:left">{html.escape(text)}</{tag}>'


def table(title: str, find_rows: Callable[[], Iterable[Iterable[Any]]],
          header: Iterable[str] = ()) -> str:
    try:
        rows = list(islice(find_rows(), MOST_ROWS + 1))
    except Error:
        rows = []  # the title says why
    rows[MOST_ROWS:] = [["..."]] * (len(rows) > MOST_ROWS)
    lines = ["".join(_cell("th", name) for name in header)]
    lines += ["".join(_cell("td", value) for value in row) for row in rows]
    body = "".join(f"<tr>{cells}</tr>" for cells in lines if cells)
    return f"<div><code>{html.escape(title)}</code><table>{body}</table></div>"
