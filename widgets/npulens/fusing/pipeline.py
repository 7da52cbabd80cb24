"""The stages of `nl.fuse`: trace, find, test, write."""

import inspect
import warnings
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

import torch

from npulens.errors import InputError
from npulens.fusing.backend import Backend
from npulens.fusing.block_tests import BlockTester, MismatchError
from npulens.fusing.blocks import Block, Candidate, RefusedError
from npulens.fusing.bundling import load_text
from npulens.fusing.editor import Editor
from npulens.fusing.finders.attention import find_attention
from npulens.fusing.finders.gates import find_gates
from npulens.fusing.finders.losses import find_losses
from npulens.fusing.finders.norms import find_norms
from npulens.fusing.finders.rotary import find_rotary
from npulens.fusing.model_tests import ModelTester, applied
from npulens.fusing.patch import Patch
from npulens.fusing.sites import Site, site_frame
from npulens.fusing.state import State, reachable
from npulens.fusing.trace import Capture, Op, Tracer, Value
from npulens.fusing.writer import write_patch

# Where two blocks share an op, the one that is found first gets it.
_FINDERS = (find_attention, find_rotary, find_norms, find_gates, find_losses)


def make_patch(model: Any, args: Any, kwargs: Any) -> Patch:
    args, kwargs = _checked(model, args, kwargs)
    state = State(model, args, kwargs)

    def forward() -> Any:
        return model(*args, **kwargs)

    def trace() -> Tracer:
        tracer = Tracer(model, state.before_change)
        with state.borrowed():
            held = reachable(tracer.record(forward), model, args, kwargs)
            tracer.mark_kept([item for item in held if isinstance(item, torch.Tensor)])
        return tracer

    with torch.inference_mode(False), torch.enable_grad(), state.borrowed():
        tracer = trace()
        backend = Backend(_device(model, args, kwargs))
        whole = ModelTester(model, forward, state, backend)
        with warnings.catch_warnings():
            # The first run has shown the model's warnings.
            warnings.simplefilter("ignore")
            candidates, capture = _found(tracer, whole)
            if capture.count != tracer.count:
                # The first run filled a cache outside the model, such as an `lru_cache`.
                capture.tensors.clear()
                candidates, capture = _found(tracer := trace(), whole)
            sites = _choose(candidates, Editor(tracer.ops), BlockTester(backend, capture.tensors))
            capture.tensors.clear()
            error = _test_together(model, sites, whole, backend)
    edits = [site.edit for site in sites if site.edit]
    text = write_patch(model, edits, backend.statement)
    called = backend.module if backend.is_npu else backend
    return Patch(
        site_frame(model, sites),
        error,
        backend.is_npu,
        model_name=type(model).__name__,
        tested=backend.statement,
        code=text,
        apply=lambda code: applied(load_text(code, called), model),
    )


def _checked(model: Any, args: Any, kwargs: Any) -> tuple[tuple[Any, ...], dict[str, Any]]:
    if not isinstance(model, torch.nn.Module):
        raise InputError(f"The first argument is a torch.nn.Module, not a {type(model).__name__}.")
    for module in model.modules():
        if isinstance(module, torch.jit.ScriptModule) or hasattr(module, "_orig_mod"):
            raise InputError("This model is compiled or scripted. Pass the original module.")
        if any(
            getattr(own, "is_npu_patch", None) is True
            for own in vars(module).values()
            if inspect.ismethod(own)
        ):
            raise InputError("This model is patched already. Pass one that is not.")
    if any(torch.nn.parameter.is_lazy(weight) or weight.is_meta for weight in model.parameters()):
        raise InputError("This model's weights have no values yet. Load or initialise them first.")
    if isinstance(args, Mapping):
        raise InputError("`args` holds positional inputs. Pass a dict as fuse(model, (), inputs).")
    if kwargs is not None and not isinstance(kwargs, Mapping):
        raise InputError("`kwargs` is a dict. Pass several inputs as a tuple: fuse(model, (a, b)).")
    return tuple(args) if isinstance(args, tuple | list) else (args,), dict(kwargs or {})


def _device(*holders: Any) -> Any:
    devices = [item.device for item in reachable(*holders) if isinstance(item, torch.Tensor)]
    return next((device for device in devices if device.type != "cpu"), torch.device("cpu"))


def _found(tracer: Tracer, whole: ModelTester) -> tuple[list[Candidate], Capture]:
    """The candidates, and their inputs from a second run."""
    candidates = list(_candidates(tracer.ops))
    capture = Capture(_inputs_by_op(candidates))
    whole.run_unpatched(capture)
    return candidates, capture


def _candidates(ops: Sequence[Op]) -> Iterator[Candidate]:
    for find in _FINDERS:
        for candidate in (c for op in ops if op.inputs and op.outputs for c in find(op)):
            blocks = []
            with suppress(RefusedError):
                for block in candidate.blocks:
                    with suppress(RefusedError):
                        blocks += [block] * bool(block.ops)
            candidate.blocks = blocks
            yield candidate


def _inputs_by_op(candidates: Sequence[Candidate]) -> dict[Op, set[Value]]:
    wanted: defaultdict[Op, set[Value]] = defaultdict(set)
    for block in (block for candidate in candidates for block in candidate.blocks):
        for op in block.ops:
            wanted[op] |= block.inputs.keys() & op.inputs
    return wanted


def _choose(candidates: Sequence[Candidate], editor: Editor, tester: BlockTester) -> list[Site]:
    sites: list[Site] = []
    taken: set[Op] = set()
    for candidate in candidates:
        site, mismatches = Site(candidate.rule, candidate.anchor), []
        blocks = [block for block in candidate.blocks if taken.isdisjoint(block.ops)]
        for block in blocks:
            try:
                tester.probe(block)
                site.rule = block.rule
                block.check_closed()
                edit = editor.edit(block)
                site.result, site.edit, site.reason = tester.test(block), edit, None
                taken.update(block.ops)
                break
            except MismatchError as mismatch:
                mismatches.append(mismatch.error or 0.0)
                if str(mismatch):
                    site.refuse(mismatch)
            except RefusedError as refusal:
                site.refuse(refusal)
        if not site.edit and not site.reason and candidate.anchor not in taken:
            site.reason, site.error = candidate.doubt, min(mismatches, default=None)
        if site.edit or site.reason:
            sites.append(site)
    for group in _groups(sites, by_module=True):
        try:
            editor.check_every_run([site.edit for site in group if site.edit])
        except RefusedError as refusal:
            for site in group:
                site.refuse(refusal)
    return sorted(sites, key=lambda site: site.anchor.index)


def _groups(sites: Sequence[Site], by_module: bool) -> list[list[Site]]:
    """Sites that one edit replaces."""
    groups: defaultdict[object, list[Site]] = defaultdict(list)
    for site in sites:
        if site.edit:
            groups[site.edit.key, by_module and id(site.edit.route.root.module)].append(site)
    return list(groups.values())


def _test_together(
    model: Any, sites: Sequence[Site], whole: ModelTester, backend: Backend
) -> float | None:
    """The patched model's error. Edits that it fails with are found one by one, and refused."""

    def test(chosen: list[Site]) -> float:
        edits = [site.edit for site in chosen if site.edit]
        results = [site.result for site in chosen if site.result]
        return whole.test(
            write_patch(model, edits, backend.statement),
            sum((site.expected_calls for site in chosen), Counter[str]()),
            max(result.tolerance for result in results),
            any(edit.block.rule == "attention" and _drops(edit.block) for edit in edits),
        )

    groups, error = _groups(sites, by_module=False), None
    if groups:
        with suppress(RefusedError):
            return test([site for group in groups for site in group])
    kept: list[Site] = []
    for group in groups:
        try:
            error = test(kept + group)
            kept += group
        except RefusedError as refusal:
            for site in group:
                site.refuse(refusal)
    return error


def _drops(block: Block) -> bool:
    op = block.ops[-1]
    if block.edit == "callee":
        return bool(op.argument(4, "dropout_p"))
    drops = (op for op in block.ops if op.name == "dropout")
    return any(op.argument(1, "p") and op.argument(2, "training", "train") for op in drops)
