"""Where the browser's code is. `js/build.mjs` writes it."""

from pathlib import Path

STATIC = Path(__file__).parent / "static"
