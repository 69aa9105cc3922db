"""Matboard's packages have common names, so a user's own file can be imported in their place."""

import importlib.util
from pathlib import Path

for package in ("scoring", "runners", "builder"):
    spec = importlib.util.find_spec(package)
    found = spec and spec.origin
    if found and Path(found).resolve().parent != Path(__file__).resolve().parents[1] / package:
        raise ImportError(
            f"{found} is in the way: Matboard has a package called {package!r} too. "
            "Rename yours, or work in another folder."
        )
