"""A profile's slices and their details, fitted into a number of bytes.

`js/sharing/slices.ts` and `js/sharing/details.ts` read these parts.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from tqdm import tqdm

from npulens.model.device_tasks import task_index
from npulens.model.progress import bar_stream, has_live_stderr
from npulens.model.tables import Ints
from npulens.sharing.content import ShownProfile
from npulens.sharing.parts import cost, pack
from npulens.sharing.thinning import by_importance, thinned

# A slice's details weigh about seven times its place in the timeline, so places come first.
_PLACES_SHARE = 0.6
# More would keep the page from opening in a few seconds, however well they compress.
_MOST_SLICES = 2_000_000
_TYPICAL_PLACE_BYTES = 12
_MOST_PER_PAGE = 2000
_FEWEST_PER_PAGE = 50
# An entry of the index of pages, at its worst.
_INDEX_BYTES = 4


@dataclass(frozen=True)
class SavedSlices:
    parts: dict[str, bytes]
    # What was left out, for the reader of the page.
    notes: list[str]


def save_slices(views: Sequence[ShownProfile], room_bytes: int) -> SavedSlices:
    """The parts that these views, all of one profile, share."""
    profile = views[0].profile
    findings = pl.concat(_findings(view) for view in views)
    order = by_importance(profile, [view.window for view in views], findings)
    places, placed = _fit_places(views[0], order, int(room_bytes * _PLACES_SHARE))
    room_bytes -= cost(places, views=len(views))
    groupings = _fit_groupings(views[0], room_bytes // 2) if placed == len(order) else {}
    room_bytes -= cost(*groupings.values(), views=len(views))
    pages = _fit_details(views, order[:placed], room_bytes)
    parts = {f"details {number}": part for number, (_, part) in enumerate(pages)}
    parts |= groupings | {"slices": places, "details index": _index_of([ids for ids, _ in pages])}
    described = sum(len(ids) for ids, _ in pages)
    return SavedSlices(parts, _notes(len(order), placed, described))


def _findings(view: ShownProfile) -> pl.DataFrame:
    """The selection, and each advisor's findings with the costliest first."""
    selected = view.selection.with_columns(slices=pl.concat_list("id"), title=pl.lit("Selected"))
    found = view.occurrences.sort(-pl.col("time_ns"), "start_ns", nulls_last=True)
    return pl.concat(
        each.select("start_ns", "dur_ns", "slices", kind="title") for each in (selected, found)
    )


def _fit_places(view: ShownProfile, order: Ints, room_bytes: int) -> tuple[bytes, int]:
    """The packed table, and how many slices of `order` it holds singly."""
    profile = view.profile
    kernel_count, device_ns = task_index(profile).totals(np.arange(len(order)))
    slices = profile.slices.with_columns(
        row=view.row_of_slice,
        kernel_count=kernel_count,
        device_ns=device_ns,
        count=pl.lit(1, pl.Int32),
    )
    if len(order) <= _MOST_SLICES:
        part = _pack_places(slices.with_columns(is_kept=True))
        if cost(part) <= room_bytes:
            return part, len(order)
    marks = min(room_bytes // _TYPICAL_PLACE_BYTES, len(order), _MOST_SLICES)
    while True:
        kept = max(marks // 2, 0)
        part = _pack_places(thinned(slices, order[:kept], marks - kept))
        if cost(part) <= room_bytes or not kept:
            return part, kept
        marks = int(marks * 0.9 * room_bytes / cost(part))


def _pack_places(slices: pl.DataFrame) -> bytes:
    """Ids and times as differences, which compress far better."""

    def steps(column: str) -> pl.Expr:
        return pl.col(column).diff().fill_null(pl.col(column))

    return pack(
        slices.select(
            pl.col("track", "depth", "row", "count", "kernel_count").cast(pl.Int32),
            "name",
            "category",
            "is_kept",
            "dur_ns",
            "device_ns",
            id_step=steps("id").cast(pl.Int32),
            start_step_ns=steps("start_ns"),
            ids_to_parent=(pl.col("id") - pl.col("parent")).cast(pl.Int32),
            children_ns=pl.col("dur_ns") - pl.col("self_ns"),
        )
    )


def _fit_groupings(view: ShownProfile, room_bytes: int) -> dict[str, bytes]:
    """What the statistics of a step or a range need: all of it, or none."""
    parts = {f"grouping {name}": pack(packed) for name, packed in view.groupings().items()}
    return parts if cost(*parts.values()) <= room_bytes else {}


def _fit_details(
    views: Sequence[ShownProfile], order: Ints, room_bytes: int
) -> list[tuple[Ints, bytes]]:
    """Pages of the kernel's own answers, in order, until the room is used up."""
    describe = views[0].describe
    pages: list[tuple[Ints, bytes]] = []
    size = _MOST_PER_PAGE
    is_quiet = not has_live_stderr()
    with tqdm(
        desc="Saving", unit=" slices", delay=2, leave=False, disable=is_quiet, file=bar_stream()
    ) as bar:
        while len(order) and size >= _FEWEST_PER_PAGE:
            ids = np.sort(order[:size])
            part = pack(describe(slices=ids.tolist()))
            needed = cost(part, views=len(views)) + _INDEX_BYTES * len(ids)
            if needed > room_bytes:
                size //= 2
                continue
            pages.append((ids, part))
            order, room_bytes = order[size:], room_bytes - needed
            bar.update(len(ids))
    return pages


def _index_of(pages: list[Ints]) -> bytes:
    """For every id up to the last that has details, its page or -1."""
    page_of_slice = np.full(max((ids[-1] + 1 for ids in pages), default=0), -1, np.int32)
    for number, ids in enumerate(pages):
        page_of_slice[ids] = number
    return pack(pl.Series(page_of_slice))


def _notes(total: int, placed: int, described: int) -> list[str]:
    if described == total:
        return []
    where = "around the findings, in the saved window, and the longest"
    drawn = (
        f"All {total:,} slices are drawn."
        if placed == total
        else f"{placed:,} of {total:,} slices are drawn singly. The rest are merged into an "
        "overview, and search and statistics of a range leave them out."
    )
    return [
        f"This page was thinned to fit its size limit. {drawn} Arguments, call stacks and links "
        f"are kept for {described:,}: those {where}."
    ]
