"""The two scans that mark clusters in one piece. A cluster is a stretch of the piece's order."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from npulens.graphs.model import Node
from npulens.graphs.passes.result import named
from npulens.graphs.passes.tf_kernels import TfKernels

BORDER_TYPES = ("PlaceHolder", "End")
_FFTS_SKIPPED_TYPES = (*BORDER_TYPES, "PhonyConcat")
_SWITCHED_OFF = (
    "this fusion is switched off, as it is at optimisation levels O0 and O1. Compile at O2 or O3"
)
_SLICED = "the compiler slices it into parallel threads (FFTS)"
_MANUAL_THREADS = (
    f"{_SLICED}, and does not fuse such a node in manual mode. Dumps do not record the mode: "
    "if it is automatic, pass auto_threads=True"
)
_LAST_THREADS = (
    f"{_SLICED}, and then never fuses the last TF kernels before another engine takes over. "
    "No change to the model avoids this"
)


@dataclass(frozen=True)
class Settings:
    min_size: int
    fusion: bool
    is_auto_thread: Callable[[Node], bool]


@dataclass
class Marks:
    clusters: list[list[Node]] = field(default_factory=list)
    # Each reason completes "Not fused, because".
    isolated: list[tuple[Node, str]] = field(default_factory=list)
    # The names of those that stay alone only because their neighbours run on other engines.
    cut_off: set[str] = field(default_factory=set)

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
            marks.isolate(run, _SWITCHED_OFF)
        else:
            marks.isolate(run, _too_short(run, closer, settings))
            marks.cut_off.update(() if closer else (node.name for node in run))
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
            marks.isolate([node], _MANUAL_THREADS)
        elif kernels.is_candidate(node) and not kernels.bar(node):
            run.append(node)
        elif len(run) >= settings.min_size:
            marks.clusters.append(run)
            run = []
        else:
            marks.isolate(run, _too_short(run, node, settings))
            run = []
    marks.isolate(run, _LAST_THREADS)
    return marks


def _too_short(run: Sequence[Node], closer: Node | None, settings: Settings) -> str:
    count = "it is the only TF kernel" if len(run) == 1 else f"there are {len(run)} TF kernels"
    size = f"{count} in a row here, and fusing takes at least {settings.min_size}"
    if closer:
        return f"{size}. {named(closer)} comes next and cannot be fused: move or replace that op"
    return size
