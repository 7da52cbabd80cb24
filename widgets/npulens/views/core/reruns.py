"""Closes the views that rerunning a cell has left with no owner.

ipywidgets keeps every widget alive until it is closed, and a view holds a whole profile.
"""

from collections.abc import Collection, Iterable, Iterator
from typing import Any
from weakref import WeakKeyDictionary

import ipywidgets
from IPython.core.getipython import get_ipython

_SEARCH_DEPTH = 3
_LARGEST_SEARCHED = 1_000

# The cells whose latest run made or displayed each view.
_cells: WeakKeyDictionary[ipywidgets.Widget, set[str]] = WeakKeyDictionary()


def running_cell() -> str | None:
    """The id of the cell that a front end is running."""
    shell: Any = get_ipython()
    request = shell.get_parent() if hasattr(shell, "get_parent") else {}
    cell_id: str | None = request.get("metadata", {}).get("cellId")
    return cell_id


def note_cell(view: ipywidgets.Widget) -> None:
    """Record that the running cell made or displays this view."""
    if cell_id := running_cell():
        shell: Any = get_ipython()
        _cells.setdefault(view, set()).add(cell_id)
        shell.events.register("pre_run_cell", _forget_cell)
        shell.events.register("post_run_cell", _close_orphans)


def _forget_cell(info: Any) -> None:
    for cells in _cells.values():
        cells.discard(info.cell_id)


def _close_orphans(_: object) -> None:
    if not (orphans := [view for view, cells in _cells.items() if not cells]):
        return
    shell: Any = get_ipython()
    # Out, _ and their like are IPython's own names for old results.
    variables = [value for name, value in shell.user_ns.items() if name not in shell.user_ns_hidden]
    held = set(map(id, _reachable(variables, _SEARCH_DEPTH)))
    for view in orphans:
        if id(view) not in held:
            view.close()
            del _cells[view]


def _reachable(values: Iterable[object], depth: int) -> Iterator[object]:
    for value in values:
        yield value
        if depth and len(contents := _contents(value)) <= _LARGEST_SEARCHED:
            yield from _reachable(contents, depth - 1)


def _contents(value: object) -> Collection[object]:
    if isinstance(value, ipywidgets.Box):
        return tuple(value.children)
    if isinstance(value, list | tuple | set):
        return value
    if isinstance(value, dict):
        return value.values()
    # An instance of one of the notebook's own classes, such as a dashboard.
    return getattr(value, "__dict__", {}).values() if type(value).__module__ == "__main__" else ()
