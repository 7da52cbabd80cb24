"""The repeating period of a sequence, for models in which no attention is recognised."""

import numpy as np
import polars as pl

from npulens.model.layers.roles import Role
from npulens.model.layers.sequence import Flags, Places, Sequence
from npulens.model.tables import Ints, as_ints, expand_ranges

# Shorter periods, and those with less work, are loops over tensors or parts of a block.
_SHORTEST, _LEAST_WORK = 5, 2
LEAST_REPEATS = 3


def periods(sequence: Sequence, steps: Ints) -> pl.DataFrame:
    """Every stretch that runs the same items as a neighbour in its step, and opens with a `symbol`.

    Columns: symbol, start, stop, is_backward, and `chain`, which unbroken repeats share.
    """
    size, symbols = len(sequence), sequence.symbols
    # Sums of random numbers tell stretches apart, at a cost that does not grow with their length.
    weights = np.random.default_rng(0).integers(2**63, size=symbols.max() + 1, dtype=np.uint64)
    sums = np.cumsum(np.append(np.uint64(0), weights[symbols]))
    order = np.argsort(symbols.astype(np.min_scalar_type(symbols.max())), kind="stable")
    start, middle = order[:-1], order[1:]
    stop = 2 * middle - start
    fits = (symbols[start] == symbols[middle]) & (middle - start >= _SHORTEST) & (stop <= size)
    start, middle, stop = start[fits], middle[fits], stop[fits]
    repeats = sums[middle] - sums[start] == sums[stop] - sums[middle]
    repeats &= steps[start] == steps[stop - 1]
    start, middle, stop = start[repeats], middle[repeats], stop[repeats]
    work = sequence.places(Role.MATMUL, Role.EXPERTS, Role.CONVOLUTION)
    if len(work.all) or (sequence.roles != Role.OTHER).any():
        is_block = work.count(start, middle) >= _LEAST_WORK
        is_block &= ~_is_one_expert(sequence, start, middle)
        start, middle, stop = start[is_block], middle[is_block], stop[is_block]
    opens = np.append(True, (start[1:] != middle[:-1]) | (middle[1:] != stop[:-1]))[: len(start)]
    chain, closes = np.cumsum(opens), np.roll(opens, -1)
    start, stop = np.append(start, middle[closes]), np.append(middle, stop[closes])
    found = {
        "symbol": symbols[start],
        "start": start,
        "stop": stop,
        "is_backward": Places(sequence.is_gradient).count(start, stop) > 0,
        "chain": np.append(chain, chain[closes]),
    }
    return pl.DataFrame(found).filter(pl.len().over("chain") >= LEAST_REPEATS)


def _is_one_expert(sequence: Sequence, start: Ints, stop: Ints) -> Flags:
    """A turn of a loop over experts follows the routing, and is no more than an MLP."""
    is_bare = sequence.places(Role.EXPERTS, Role.NORM, Role.CONVOLUTION).count(start, stop) == 0
    is_expert: Flags = is_bare & (sequence.places(Role.EXPERTS).before(start) >= 0)
    return is_expert


def commonest(found: pl.DataFrame, least_items: float) -> pl.DataFrame:
    """Of the periods that cover enough, those of the symbol that repeats most and comes first."""
    length = pl.col("stop") - pl.col("start")
    symbols = (
        found.group_by("symbol")
        .agg(pl.len(), pl.min("start"), covered=length.sum())
        .filter(pl.col("covered") >= least_items)
    )
    best = symbols.sort("len", "start", descending=[True, False]).head(1)
    return _apart(found.join(best, on="symbol", how="semi"))


def from_their_beginning(sequence: Sequence, steps: Ints, found: pl.DataFrame) -> pl.DataFrame:
    """Moves each chain of periods to where its repeats begin, which may add one to them.

    The item that shows a period can lie anywhere in it.
    """
    chains = found.group_by("chain").agg(
        pl.min("start"), pl.max("stop"), pl.first("is_backward"), pl.len()
    )
    start, stop = as_ints(chains["start"]), as_ints(chains["stop"])
    length = (stop - start) // as_ints(chains["len"])
    owner, distance = expand_ranges(np.zeros_like(length), length)

    def repeating(edge: Ints, way: int) -> Ints:
        """How many items beyond each edge still repeat those one period further in."""
        outer = edge[owner] + way * (distance + 1)
        within = outer.clip(0, len(sequence) - 1)
        differs = (outer != within) | (steps[within] != steps[edge[owner]])
        differs |= sequence.symbols[within] != sequence.symbols[outer - way * length[owner]]
        count = length - 1
        np.minimum.at(count, owner[differs], distance[differs])
        return count

    first = start - repeating(start, -1)
    repeats, spare = np.divmod(stop + repeating(stop - 1, 1) - first, length)
    opening = sequence.places(Role.NORM, Role.MATMUL, Role.CONVOLUTION).after(first - 1)
    first = np.where(opening - first <= spare, opening, first)
    chain, turn = expand_ranges(np.zeros_like(repeats), repeats)
    start = first[chain] + turn * length[chain]
    return _apart(chains[chain].with_columns(start=start, stop=start + length[chain]))


def _apart(spans: pl.DataFrame) -> pl.DataFrame:
    reached = pl.col("stop").cum_max().shift(fill_value=0)
    return spans.sort("start").filter(pl.col("start") >= reached)
