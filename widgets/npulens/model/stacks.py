"""Call stacks of slices, and the line of the user's code in each."""

import numpy as np
import polars as pl

from npulens.model.arguments import split_items
from npulens.model.layout import Layout
from npulens.model.tables import NO_SLICE, WORDS, Ints, distinct_rows, slice_ids

_FRAME = r"^(?<file>.+)\((?<line>\d+)\): "
_FRAMEWORK_FILE = r"^<|(?:^|/)(?:torch|torch_npu|contextlib\.py|functools\.py)(?:/|$)"


def call_stacks(layout: Layout, ids: Ints) -> pl.Series:
    """Each slice's frames, innermost first, or null.

    A stack recorded on the slice or an op around it is preferred, since it names the calling
    lines. Python frames name only the line on which each function starts.
    """
    owner, ancestor = layout.index.ancestry(ids)
    on_ops = (
        pl.DataFrame({"owner": owner, "text": layout.recorded["call_stack"].gather(ancestor)})
        .drop_nulls()
        .unique("owner", keep="first", maintain_order=True)
    )
    distinct = on_ops.select(pl.col("text").unique()).with_columns(
        recorded=split_items(pl.col("text")).list.filter(pl.element() != "")
    )
    frames, frame_of_slice = np.unique(_innermost_frames(layout, ids), return_inverse=True)
    owner, frame = layout.index.ancestry(frames)
    from_frames = (
        pl.DataFrame({"frame": owner, "frames": layout.slices["name"].gather(frame)})
        .group_by("frame")
        .agg("frames")
    )
    return (
        pl.DataFrame({"owner": np.arange(len(ids)), "frame": frame_of_slice})
        .join(on_ops.join(distinct, on="text"), on="owner", how="left")
        .join(from_frames, on="frame", how="left")
        .sort("owner")
        .select(pl.coalesce("recorded", "frames").cast(WORDS).alias("stack"))
        .to_series()
    )


def source_lines(layout: Layout, ids: Ints) -> pl.Series:
    """Each slice's `source_line`, without building whole stacks."""
    index, names, stacks = layout.index, layout.slices["name"], layout.recorded["call_stack"]

    def first_own_line(texts: pl.Series) -> pl.Series:
        distinct, position = distinct_rows(texts.to_frame("text"))
        return distinct.select(source_line(split_items(pl.col("text")))).to_series()[position]

    with_stack = index.nearest(ids, lambda ops: stacks.gather(ops).is_not_null())
    own_frame = index.nearest(
        _innermost_frames(layout, np.where(with_stack == NO_SLICE, ids, NO_SLICE)),
        lambda frames: first_own_line(names.gather(frames)).is_not_null(),
    )
    texts = stacks.gather(slice_ids(with_stack)).fill_null(names.gather(slice_ids(own_frame)))
    return first_own_line(texts)


def source_line(stack: pl.Expr) -> pl.Expr:
    """`file:line` of the innermost frame outside PyTorch itself."""
    place = pl.element().str.extract_groups(_FRAME)
    file, line = place.struct.field("file"), place.struct.field("line")
    users = pl.when(~file.str.contains(_FRAMEWORK_FILE)).then(file + ":" + line)
    return stack.list.eval(users).list.drop_nulls().list.first()


def _innermost_frames(layout: Layout, ids: Ints) -> Ints:
    index = layout.index
    frames_track = index.beside(ids, "python_frames")
    around = index.enclosing(frames_track, index.start[ids], index.end[ids])
    is_frame = (frames_track == index.track[ids]) & (ids != NO_SLICE)
    return np.where(is_frame, ids, around)
