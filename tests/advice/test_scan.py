"""The automaton against a matcher that tries every way through a pattern in turn."""

import numpy as np
from hypothesis import example, given, settings
from hypothesis import strategies as st

from npulens.advice.matching.scan import OpText
from npulens.advice.rules.patterns import Choice, Op, Pattern, Repeat, Run, may_be_empty

KINDS = [("a", None), ("a_", "same"), ("b", "scalar"), ("b", "same"), ("c", None)]
OPS = st.sampled_from([Op("a"), Op("a_"), Op("b"), Op("b", frozenset({"same"})), Op("c"), Op("z")])


def solid(nodes):
    return nodes.filter(lambda node: not may_be_empty(node))


def grow(nodes):
    repeats = st.sampled_from([(True, False), (True, True), (False, True)])
    return (
        st.lists(nodes, min_size=2, max_size=3).map(lambda parts: Run(tuple(parts)))
        | st.lists(solid(nodes), min_size=2, max_size=3).map(lambda parts: Choice(tuple(parts)))
        | st.builds(lambda part, how: Repeat(part, *how), solid(nodes), repeats)
    )


NODES = solid(st.recursive(OPS, grow, max_leaves=5))
PATTERNS = st.builds(Pattern, NODES, after=st.none() | NODES, not_before=st.none() | NODES) | (
    st.builds(Pattern, NODES, not_after=NODES)
)


def ways(node, ops, through, at, first):
    """Each (end, first op) with which a node can match from `at`, the preferred one first."""
    match node:
        case Op():
            for place in range(at, len(ops)):
                if node.accepts(*ops[place]):
                    yield place + 1, place if first is None else first
                if first is None or not any(op.accepts(*ops[place]) for op in through):
                    break
        case Run(()):
            yield at, first
        case Run((head, *rest)):
            for way in ways(head, ops, through, at, first):
                yield from ways(Run(tuple(rest)), ops, through, *way)
        case Choice(options):
            for option in options:
                yield from ways(option, ops, through, at, first)
        case Repeat(part, is_optional, is_unbounded):
            more = Repeat(part, True, True) if is_unbounded else Run(())
            yield from ways(Run((part, more)), ops, through, at, first)
            if is_optional:
                yield at, first


def site_starts(pattern, ops, through, at):
    """Where a site may start when reading begins at `at`, and whether context stands before it."""
    if before := pattern.after or pattern.not_after:
        for end, _ in ways(before, ops, through, at, None):
            for start in range(end, len(ops)):
                yield start, True
                if not any(op.accepts(*ops[start]) for op in through):
                    break
    if not pattern.after:
        yield at, False


def naive(pattern, ops, through):
    at = 0
    while at < len(ops):
        sites = (
            (start, stop, has_context)
            for start, has_context in site_starts(pattern, ops, through, at)
            for stop, _ in ways(pattern.site, ops, through, start, None)
        )
        if not (site := next(sites, None)):
            at += 1
            continue
        start, stop, has_context = site
        vetoes = ways(pattern.not_before, ops, through, stop, start)
        at, _ = next(vetoes, (stop, None))
        if at == stop and not (has_context and pattern.not_after):
            yield start, stop


@settings(max_examples=300)
@example(Pattern(Run((Op("a"), Choice((Op("a"), Op("b")))))), frozenset({Op("b")}), [[0, 2, 0]])
@given(
    PATTERNS,
    st.frozensets(OPS, max_size=2),
    st.lists(st.lists(st.integers(0, len(KINDS) - 1), min_size=3, max_size=12), max_size=3),
)
def test_matches_are_those_of_a_naive_search(pattern, through, segments):
    expected, offset = [], 0
    for segment in segments:
        found = naive(pattern, [KINDS[kind] for kind in segment], through)
        expected += [(offset + first, offset + stop) for first, stop in found]
        offset += len(segment)
    kinds = np.array([kind for segment in segments for kind in segment], int)
    borders = np.cumsum([len(segment) for segment in segments[:-1]], dtype=int)
    first, stop = OpText(KINDS, kinds, borders).find(pattern, through)
    assert list(zip(first, stop, strict=True)) == expected
