"""Shows the start of a large trace while the rest of it loads."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import traitlets
from IPython.display import publish_display_data

from npulens.readers.load import load_opening
from npulens.views.core.profile_view import ProfileView
from npulens.views.core.reruns import running_cell

_WIDGET = "application/vnd.jupyter.widget-view+json"


class _Opening(ProfileView):
    _kind = traitlets.Unicode("opening").tag(sync=True)


@contextmanager
def opening_shown(subject: object) -> Iterator[None]:
    """The output is taken back at the end, so a saved notebook does not keep it."""
    # Nobody watches a script, nbconvert or papermill, and they name no cell.
    if not (
        running_cell()
        and isinstance(subject, str | os.PathLike)
        and (profile := load_opening(subject))
    ):
        yield
        return
    view = _Opening(profile)
    output = {"display_id": view.model_id}
    reference = {"model_id": view.model_id, "version_major": 2, "version_minor": 0}
    publish_display_data({_WIDGET: reference}, transient=output)
    try:
        yield
    finally:
        publish_display_data({"text/html": ""}, transient=output, update=True)
        view.close()
