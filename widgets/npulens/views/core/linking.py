"""Keeps views that are laid out separately in step, by giving them one state and one session."""

from collections.abc import Sequence
from itertools import pairwise
from typing import cast

from npulens.errors import InputError
from npulens.model.profile import Profile
from npulens.model.sameness import is_same_profile
from npulens.views.core.base import View
from npulens.views.core.chip_choice import ChipChoice
from npulens.views.core.profile_view import ProfileView
from npulens.views.core.session import Session

# Times mean the same in any profile. The rest holds slice ids or describes one device.
_BY_TIME = ("window",)
_BY_PROFILE = ("_query", "_scope", "_selected", "markers", "_chip_id", "ceilings")


def link(*views: View) -> None:
    """Give the views one window and, within a profile, one selection, search, chip and rule set.

    They start from the first view's state, and follow each other even while the kernel is busy.
    Two loads of one capture are one profile. If one view was given `rules`, the others take them.
    """
    for view in views:
        if not isinstance(view, View):
            raise InputError(f"Only npulens views can be linked, not {type(view).__name__}.")
        view._require_open()
    groups = [_with_linked(group, _BY_PROFILE) for group in _by_profile(views)]
    # First, so that a refusal leaves every view as it was.
    sessions = [_common_session(group) for group in groups]
    in_time = _with_linked(views, _BY_TIME)
    _share(in_time, _BY_TIME)
    for group, session in zip(groups, sessions, strict=True):
        for first, second in pairwise(view for view in group if isinstance(view, ChipChoice)):
            first._chips.share_with(second._chips)
        for view in group:
            if session and isinstance(view, ProfileView):
                view._join(session)
        _share(group, _BY_PROFILE)
    for view in {*in_time, *(view for group in groups for view in group)}:
        view._connection.publish()


def _by_profile(views: Sequence[View]) -> list[list[View]]:
    groups: dict[Profile | None, list[View]] = {}
    for view in views:
        profile = (
            view._source.profile
            if isinstance(view, ProfileView)
            else getattr(view, "profile", None)
        )
        same = (known for known in groups if known and profile and is_same_profile(known, profile))
        groups.setdefault(next(same, profile), []).append(view)
    return list(groups.values())


def _with_linked(views: Sequence[View], names: Sequence[str]) -> list[View]:
    """The views, each followed by those with which it already shares any of these traits."""
    found: list[View] = []
    for view in views:
        states = view._connection.states
        linked = [each for name in names if name in states for each in states[name].followers[name]]
        found += [view, *cast(list[View], linked)]
    return list(dict.fromkeys(found))


def _common_session(views: Sequence[View]) -> Session | None:
    sessions = [view._source for view in views if isinstance(view, ProfileView)]
    own_rules = {each.data for each in sessions if not each.data.has_default_rules}
    if len(own_rules) > 1:
        raise InputError(
            "These views were made with different rules, but linked views of one profile show "
            "the same matches. Give rules to only one of them, or the same rules to each."
        )
    if own_rules and sessions[0].data not in own_rules:
        return sessions[0].with_data(own_rules.pop())
    return sessions[0] if sessions else None


def _share(views: Sequence[View], names: Sequence[str]) -> None:
    for name in names:
        connections = [view._connection for view in views if name in view._connection.states]
        for first, second in pairwise(connections):
            second.follow(name, first.states[name])
