"""Memory over time as a plotly figure, to restyle or to put in a paper."""

import plotly.graph_objects as go

from npulens.analysis.memory import chosen_device, usage
from npulens.analysis.scope import ProfileLike, as_profile


def memory_figure(profile: ProfileLike, *, device: str | None = None) -> go.Figure:
    """Allocated and reserved memory over time."""
    profile = as_profile(profile)
    device = chosen_device(profile, device)
    figure = go.Figure(layout={"xaxis_title": "time (ms)", "yaxis_title": f"{device} memory (MiB)"})
    for series in ("allocated", "reserved"):
        time_ns, size = (column.to_numpy() for column in usage(profile, device, series))
        figure.add_scatter(x=time_ns / 1e6, y=size / 2**20, name=series, line_shape="hv")
    return figure
