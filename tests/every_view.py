"""One of each public view. A new view joins the tests that use this, with no change here."""

import inspect

import npulens as nl
from npulens.views.core.base import View

VIEWS = sorted(
    name for name in nl.__all__ if name[0].isupper() and issubclass(getattr(nl, name), View)
)


def make_view(name, *, profile, ranks, graph):
    """The arguments are found by the names of the parameters that the view requires."""
    known = {"profile": profile, "subject": profile, "before": profile, "after": profile}
    known |= {"ranks": ranks, "graph": graph, "shape": [4096, 3], "axes": 1, "dtype": "fp16"}
    if name == "JobComparison":
        known |= {"before": ranks, "after": ranks}
    view = getattr(nl, name)
    required = [
        known[each.name]
        for each in inspect.signature(view).parameters.values()
        if each.default is each.empty and each.kind is not each.VAR_KEYWORD
    ]
    return view(*required)
