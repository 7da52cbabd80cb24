"""Column types and vocabulary that every reader shares."""

from typing import Literal, TypeAlias

import numpy as np
import polars as pl
from numpy.typing import NDArray

Ints: TypeAlias = NDArray[np.int64]

# Stands for "no slice" in numpy arrays; frames use null.
NO_SLICE = -1

TrackKind: TypeAlias = Literal[
    "host_ops",
    "python_frames",
    "task_queue",
    "runtime",
    "device_annotation",
    "device_stream",
    "communication",
    "derived",
    "async",
    "other",
]

# Tasks here overlap by accident of scheduling, never because one called the other.
FLAT_KINDS: tuple[TrackKind, ...] = ("device_stream", "communication", "async")

DEVICE_KINDS: tuple[TrackKind, ...] = (
    "device_stream",
    "device_annotation",
    "communication",
    "derived",
)

# The runtime calls that launch a captured graph.
GRAPH_LAUNCH = r"(?:cuda|hip|cu)GraphLaunch|aclmdlRIExecute|aclmdlExecute"

SHAPES = pl.List(pl.List(pl.Int64))
WORDS = pl.List(pl.String)

_DEVICE_WORK: dict[str, pl.DataType | type[pl.DataType]] = {
    "start_ns": pl.Int64,
    "dur_ns": pl.Int64,
    "launcher": pl.Int64,
    "launch_call": pl.Int64,
    "device": pl.Int64,
}

KERNELS = pl.Schema(
    {"slice": pl.Int64, "name": pl.String, "op_type": pl.String, "core": pl.String}
    | _DEVICE_WORK
    | {
        "block_dim": pl.Int64,
        "input_shapes": SHAPES,
        "input_dtypes": WORDS,
        "input_formats": WORDS,
        "output_shapes": SHAPES,
        "output_dtypes": WORDS,
        "output_formats": WORDS,
        "is_replayed": pl.Boolean,
    }
)

COLLECTIVES = pl.Schema(
    {"slice": pl.Int64, "name": pl.String, "op_type": pl.String}
    | _DEVICE_WORK
    | {"dtype": pl.String, "elements": pl.Int64, "group": pl.String}
    | dict.fromkeys(
        ("wait_ns", "transit_ns", "synchronization_ns", "idle_ns", "transit_bytes"), pl.Int64
    )
)

FLOWS = pl.Schema({"category": pl.String, "source": pl.Int64, "target": pl.Int64})

# From an execution trace, in order of slice and then of argument. `value` is a tensor between two
# writes to it, and `is_number` says that it has one element. An op's first row has its
# scalar `arguments`, joined by semicolons.
TENSOR_USES = pl.Schema(
    {"slice": pl.Int64, "value": pl.Int64, "is_output": pl.Boolean, "is_number": pl.Boolean}
    | {"arguments": pl.String}
)

COUNTERS = pl.Schema(
    dict.fromkeys(("process", "name", "series"), pl.String)
    | {"time_ns": pl.Int64, "value": pl.Float64}
)

STEPS = pl.Schema(
    dict.fromkeys(("step", "slice", "start_ns", "dur_ns"), pl.Int64)
    | {"kind": pl.String, "batch_size": pl.Int64, "tokens": pl.Int64, "is_inferred": pl.Boolean}
)

STEP_TOTALS = pl.Schema(
    dict.fromkeys(("step", "device", "start_ns", "dur_ns", "computing_ns"), pl.Int64)
    | dict.fromkeys(("communication_ns", "exposed_communication_ns", "free_ns"), pl.Int64)
)

ALLOCATIONS = pl.Schema(
    {"name": pl.String}
    | dict.fromkeys(("slice", "bytes", "start_ns", "end_ns"), pl.Int64)
    | {"device": pl.String}
)

INSTANTS = pl.Schema(
    {"name": pl.String, "category": pl.String, "time_ns": pl.Int64}
    | dict.fromkeys(("pid", "tid", "args"), pl.String)
)

TRAFFIC = pl.Schema(
    {"step": pl.Int64, "group": pl.String, "op_type": pl.String}
    | {"source_rank": pl.Int64, "target_rank": pl.Int64, "transport": pl.String}
    | {"bytes": pl.Int64, "transit_ns": pl.Int64}
)


def conform(frame: pl.DataFrame, schema: pl.Schema) -> pl.DataFrame:
    """Put the schema's columns first, null where not recorded, and keep any others after them."""
    known = [
        (pl.col(name) if name in frame.columns else pl.lit(None)).cast(dtype).alias(name)
        for name, dtype in schema.items()
    ]
    return frame.with_columns(known).select(*schema, pl.exclude(*schema))


def slice_ids(ids: Ints) -> pl.Series:
    """Slice ids as a column, with null for `NO_SLICE`."""
    column = pl.Series(ids, dtype=pl.Int64)
    return pl.select(pl.when(column != NO_SLICE).then(column)).to_series()


def as_ints(column: pl.Series) -> Ints:
    """An integer column as an array, with `NO_SLICE` for null."""
    numbers = column.cast(pl.Int64)
    # Filling starts a query, which costs more than all else in a short column.
    return (numbers.fill_null(NO_SLICE) if numbers.has_nulls() else numbers).to_numpy()


def as_text(column: pl.Series) -> pl.Series:
    """A column of text or categories as text. Unlike a cast, this stores each category once."""
    if not isinstance(column.dtype, pl.Categorical):
        return column
    return column.dtype.categories.to_series().gather(column.to_physical()).alias(column.name)


# Ends the name of a fused call that `Patch.applied` made without an NPU.
STAND_IN = " (stand-in)"


def is_torch_op() -> pl.Expr:
    """Whether a slice's `name` is an operator's, as opposed to a module's, step's or node's."""
    name = pl.col("name")
    return name.str.starts_with("aten::") | name.str.starts_with("npu::")


def evaluate(frame: pl.DataFrame, expression: pl.Expr) -> pl.Series:
    """One column. Only a lazy query shares the rows of a text operation among the cores."""
    return frame.lazy().select(expression).collect().to_series()


def expand_ranges(first: Ints, stop: Ints) -> tuple[Ints, Ints]:
    """For every integer in every range `first[i]:stop[i]`: its `i`, and the integer."""
    lengths = stop - first
    owner = np.repeat(np.arange(len(first)), lengths)
    return owner, np.arange(len(owner)) + (first - (np.cumsum(lengths) - lengths))[owner]


def as_lists(owner: Ints, items: Ints | pl.Series) -> pl.Series:
    """The reverse of `expand_ranges`: a list of items for each owner. Owners must be in order."""
    frame = pl.DataFrame({"owner": pl.Series(owner).set_sorted(), "items": items})
    return frame.group_by("owner", maintain_order=True).agg("items")["items"]


def list_items(lists: pl.Series) -> tuple[Ints, Ints]:
    """The reverse of `as_lists`: for every item, its list's position, and the item."""
    lengths = as_ints(lists.list.len())
    return np.repeat(np.arange(len(lists)), lengths), as_ints(lists.explode(empty_as_null=False))


def distinct_rows(frame: pl.DataFrame) -> tuple[pl.DataFrame, Ints]:
    """The distinct rows, and each row's position among them."""
    groups = frame.with_row_index("_rows").group_by(frame.columns).agg("_rows")
    position = np.empty(frame.height, np.int64)
    rows = groups["_rows"]
    position[as_ints(rows.explode(empty_as_null=False))] = np.repeat(
        np.arange(groups.height), as_ints(rows.list.len())
    )
    return groups.drop("_rows"), position
