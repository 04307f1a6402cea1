"""Under conda's Python, the plug-in for other files gets conda's PROJ, as the name is the same."""

import os
import sys


def find_projections() -> None:
    """That PROJ finds its data only if the environment was activated, as a notebook's is not."""
    folder = os.path.join(sys.base_prefix, "share", "proj")
    is_conda = os.path.isdir(os.path.join(sys.base_prefix, "conda-meta"))
    if is_conda and "PROJ_LIB" not in os.environ and os.path.isdir(folder):
        os.environ.setdefault("PROJ_DATA", folder)
