"""The timeline with every panel linked to it."""

import os

import traitlets

from npulens.advice.rulebook import Rules
from npulens.model.profile import Profile
from npulens.views.chip_shelf import ChipLike
from npulens.views.profile_view import ProfileView


class Explorer(ProfileView):
    """A profile's flame timeline above its linked panels. Make one with `explore`."""

    _kind = traitlets.Unicode("explorer").tag(sync=True)


def explore(
    profile: Profile | str | os.PathLike[str],
    *,
    rules: Rules = None,
    chip: ChipLike | None = None,
) -> Explorer:
    """The explorer for a profile, or for the profile at a path.

    `rules` is as for `matches`. `chip` is a chip, name or `.ini` that replaces the inferred one.
    """
    return Explorer(profile, rules=rules, chip=chip)
