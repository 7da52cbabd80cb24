"""The explorer's panels as widgets of their own. Each takes what `explore` takes."""

import traitlets

from npulens.views.profile_view import ProfileView


class Timeline(ProfileView):
    """The flame timeline."""

    _kind = traitlets.Unicode("timeline").tag(sync=True)


class MatchPanel(ProfileView):
    """The affinity matches, by API."""

    _kind = traitlets.Unicode("matches").tag(sync=True)


class DetailsPanel(ProfileView):
    """Everything recorded about the selection."""

    _kind = traitlets.Unicode("details").tag(sync=True)


class OperatorTable(ProfileView):
    """Statistics of host ops and kernels."""

    _kind = traitlets.Unicode("operators").tag(sync=True)


class FlameGraph(ProfileView):
    """Time aggregated by call path."""

    _kind = traitlets.Unicode("flame").tag(sync=True)


class MemoryPanel(ProfileView):
    """Memory over time, and what holds it."""

    _kind = traitlets.Unicode("memory").tag(sync=True)
