"""A patch in a notebook: a table of its sites, and its code."""

from functools import cache
from importlib.resources import files
from pathlib import PurePath

import jinja2
import polars as pl
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import PythonLexer

from npulens.fusing.runtime.install import wildcard
from npulens.fusing.writer import CALLS_HEADING, OWN_HEADING
from npulens.model.notes import format_duration


@cache
def _template() -> jinja2.Template:
    text = files("npulens.fusing").joinpath("patch.html.jinja").read_text(encoding="utf-8")
    return jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True).from_string(
        text
    )


def patch_html(
    summary: str, tested: str, error: float | None, sites: pl.DataFrame, code: str
) -> str:
    rows = (
        sites.group_by(
            "status", "rule", "api", "reason", "file", "line", "note", maintain_order=True
        )
        .agg(
            pl.col("module").unique(maintain_order=True),
            pl.max("error", "gradient_error"),
            pl.col("unfused_ns", "fused_ns").mean(),
            runs=pl.len(),
        )
        .sort("status", descending=True, maintain_order=True)
    )
    own = code.partition(f"\n{OWN_HEADING}\n")[2].partition(f"\n{CALLS_HEADING}\n")[0]
    return _template().render(
        summary=summary,
        tested=tested,
        error=error,
        rows=rows.to_dicts(),
        is_timed=sites["fused_ns"].is_not_null().any(),
        notes=sites.filter(status="replaced")
        .unique("api", keep="first", maintain_order=True)
        .to_dicts(),
        own=_highlighted(own),
        whole=code,
        modules=_modules,
        place=_place,
        duration=lambda ns: format_duration(round(ns)),
    )


def _place(file: str, line: int) -> str:
    path = PurePath(file)
    is_cell = path.parent.name.startswith("ipykernel_")
    return f"line {line} of its cell" if is_cell else f"{path.name}:{line}"


def _modules(paths: list[str]) -> list[str]:
    short = list(dict.fromkeys(map(wildcard, paths)))
    return [path or "(the model)" for path in (paths if len(paths) == len(short) else short)]


def _highlighted(code: str) -> str:
    """Escaped, with the classes that Jupyter's themes colour."""
    return str(highlight(code, PythonLexer(), HtmlFormatter(nowrap=True)))
