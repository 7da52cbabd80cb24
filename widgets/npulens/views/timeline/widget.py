"""The timeline as a widget of its own."""

import traitlets

from npulens.views.core.profile_view import ProfileView


class Timeline(ProfileView):
    """The flame timeline."""

    _kind = traitlets.Unicode("timeline").tag(sync=True)
