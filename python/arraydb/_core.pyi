from typing import Any

version: str


def set_main_thread(ident: int, /) -> None: ...


class Handle:
    def __init__(self, path: bytes, flags: int, /) -> None: ...

    def __getattr__(self, method: str) -> Any: ...


class Turn:
    def __init__(self, lock: Any, handle: Handle, writes: bool | None, value: Any,
                 runs_sql: bool = False, /) -> None: ...

    def __enter__(self) -> Any: ...

    def __exit__(self, *error: object) -> None: ...
