"""The two scans that mark clusters in one piece. A cluster is a stretch of the piece's order."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from npulens.graphs.model import Node
from npulens.graphs.passes.tf_kernels import TfKernels

BORDER_TYPES = ("PlaceHolder", "End")
_FFTS_SKIPPED_TYPES = (*BORDER_TYPES, "PhonyConcat")


@dataclass(frozen=True)
class Settings:
    min_size: int
    fusion: bool
    is_auto_thread: Callable[[Node], bool]


@dataclass
class Marks:
    clusters: list[list[Node]] = field(default_factory=list)
    # Each reason completes "isolated, because".
    isolated: list[tuple[Node, str]] = field(default_factory=list)

    def isolate(self, nodes: Sequence[Node], reason: str) -> None:
        self.isolated += [(node, reason) for node in nodes]


def uses_ffts(piece: Sequence[Node]) -> bool:
    return any(
        node.attrs.get("_thread_scope_id")
        for node in piece
        if node.op_type not in _FFTS_SKIPPED_TYPES
    )


def normal_scan(piece: Sequence[Node], kernels: TfKernels, settings: Settings) -> Marks:
    marks = Marks()
    run: list[Node] = []

    def close(closer: Node | None) -> None:
        if not run:
            return
        is_forced = any(map(kernels.is_debug, [*run, closer or run[0]]))
        if is_forced or (settings.fusion and len(run) >= settings.min_size):
            marks.clusters.append(run.copy())
        elif not settings.fusion:
            marks.isolate(run, "the fusion switch is off, as at optimisation levels O0 and O1")
        else:
            marks.isolate(run, _too_short(run, closer, settings))
        run.clear()

    for node in piece:
        if node.op_type in BORDER_TYPES:
            continue
        bar = kernels.bar(node)
        if not bar and kernels.is_candidate(node):
            run.append(node)
            continue
        close(node)
        if bar:
            marks.isolate([node], bar)
    close(None)
    return marks


def ffts_scan(piece: Sequence[Node], kernels: TfKernels, settings: Settings) -> Marks:
    marks = Marks()
    run: list[Node] = []
    for node in piece:
        if node.op_type in _FFTS_SKIPPED_TYPES:
            continue
        if not settings.is_auto_thread(node):
            marks.isolate([node], "its FFTS thread mode is manual")
        elif kernels.is_candidate(node) and not kernels.bar(node):
            run.append(node)
        elif len(run) >= settings.min_size:
            marks.clusters.append(run)
            run = []
        else:
            marks.isolate(run, _too_short(run, node, settings))
            run = []
    marks.isolate(run, "the FFTS scan never fuses the run that is open at the end of a piece")
    return marks


def _too_short(run: Sequence[Node], closer: Node | None, settings: Settings) -> str:
    size = f"its run of {len(run)} is below the minimum of {settings.min_size}"
    if closer:
        return f"{size}: {closer.name!r} ({closer.op_type}) ends the run"
    return f"{size}: the cut by engine leaves no more TF kernels after it in its piece"
