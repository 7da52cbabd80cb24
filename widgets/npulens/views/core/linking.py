"""Keeps views that are laid out separately in step."""

from functools import partial
from itertools import pairwise

import ipywidgets
import traitlets

from npulens.errors import InputError
from npulens.views.core.base import View
from npulens.views.platform.chip_shelf import ChipChoice

# Times mean the same in any profile. The rest holds slice ids or describes one device.
_BY_TIME = ("window",)
_BY_SLICE = ("_marked", "_query", "_scope", "_selected", "markers", "_chip_id", "ceilings")


def link(*views: View) -> None:
    """Give the views one window and, within a profile, one selection, search and chip.

    They start from the first view's state, and follow each other even while the kernel is busy.
    """
    for view in views:
        if not isinstance(view, View):
            raise InputError(f"Only npulens views can be linked, not {type(view).__name__}.")
    by_profile: dict[object, list[View]] = {}
    for view in views:
        by_profile.setdefault(getattr(view, "profile", None), []).append(view)
    for name in _BY_TIME:
        _share(name, views)
    for group in by_profile.values():
        for first, second in pairwise(view for view in group if isinstance(view, ChipChoice)):
            first._shelf.share_with(second._shelf)
        for name in _BY_SLICE:
            _share(name, tuple(group))


def _share(name: str, views: tuple[View, ...]) -> None:
    for first, second in pairwise(view for view in views if view.has_trait(name)):
        setattr(second, name, getattr(first, name))
        first.observe(partial(_pass_on, second), name)
        second.observe(partial(_pass_on, first), name)
        if first.trait_metadata(name, "sync"):
            browser_link = ipywidgets.jslink((first, name), (second, name))
            first._companions.append(browser_link)
            second._companions.append(browser_link)


def _pass_on(target: View, change: traitlets.Bunch) -> None:
    # The browser has passed on its own changes; a late echo from here would undo a newer one.
    if change.name not in change.owner._property_lock and target.comm is not None:
        setattr(target, change.name, change.new)
