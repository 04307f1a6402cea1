from typing import Any

version: str


def set_main_thread(ident: int, /) -> None: ...


class Handle:
    def __init__(self, path: bytes, uri: str, flags: int, /) -> None: ...

    def __getattr__(self, method: str) -> Any: ...
