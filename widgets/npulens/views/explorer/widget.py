"""The timeline with every panel linked to it."""

import os

import traitlets

from npulens.advice.rules.rulebook import Rules
from npulens.analysis.scope import ProfileLike
from npulens.chips.lookup import ChipLike
from npulens.errors import InputError
from npulens.ranks.job import Ranks, is_job
from npulens.views.advice.widget import ShowsAdvice
from npulens.views.cluster.widget import ClusterView
from npulens.views.explorer.opening import opening_shown
from npulens.views.timeline.widget import ShowsTimeline


class Explorer(ShowsTimeline, ShowsAdvice):
    """A profile's flame timeline above its linked panels. Make one with `explore`."""

    _kind = traitlets.Unicode("explorer").tag(sync=True)


def explore(
    profile: ProfileLike | Ranks,
    *,
    rules: Rules = None,
    chip: ChipLike | None = None,
) -> Explorer | ClusterView:
    """The explorer for a profile or recording, or the cluster view for a job. Also takes a path.

    `rules` is as for `matches`. `chip` is a chip, name or `.ini` that replaces the inferred one.
    """
    if isinstance(profile, Ranks) or (isinstance(profile, str | os.PathLike) and is_job(profile)):
        if chip is not None:
            raise InputError(
                "chip is for one profile. Give it with ranks[0] or ranks.stack([0, 1])."
            )
        return ClusterView(profile, rules=rules)
    with opening_shown(profile):
        return Explorer(profile, rules=rules, chip=chip)
