"""Records a forward pass as data flow: each torch call, its tensors, and where it was written."""

import inspect
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from types import CellType, CodeType, FrameType
from typing import Any, NamedTuple

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves, tree_map_only
from torch.utils.weak import WeakIdKeyDictionary

# These read a tensor's description, not its values.
_DESCRIBING = frozenset(
    [
        "shape",
        "size",
        "dim",
        "ndim",
        "numel",
        "dtype",
        "device",
        "requires_grad",
        "is_contiguous",
        "stride",
        "is_cuda",
        "len",
        "is_floating_point",
        "is_nested",
        "layout",
        "hash",
        "is_complex",
        "is_meta",
        "is_sparse",
        "grad_fn",
        "is_leaf",
    ]
)
_ONLY_FIRST_IS_READ = frozenset({"to", "type_as", "view_as", "reshape_as", "expand_as"})
_NONE_IS_READ = ("new_", "zeros_like", "ones_like", "empty_like", "full_like")
_INSIDE_AN_OP = (
    "torch._",
    "torch.overrides",
    "torch.functional",
    "torch.nn.functional",
    "torch.utils._device",
    "einops",
)
_ALIASES = {
    "truediv": "div",
    "true_divide": "div",
    "multiply": "mul",
    "concat": "cat",
    "negative": "neg",
}


class Place(NamedTuple):
    """An instruction, under the names that a frame has for it."""

    f_code: CodeType
    f_lasti: int
    f_lineno: int


@dataclass(eq=False)
class Call:
    """One run of a Python function."""

    code: CodeType
    scope: dict[str, Any]
    parent: "Call | None"
    place_in_parent: Place | None
    receiver: Any
    # The module of the model on which a patch can replace this function.
    module: Any
    # What lies between the parent and this function: "module", "checkpoint" or nothing.
    through: str
    is_decorated: bool

    def lineage(self) -> Iterator["Call"]:
        call: Call | None = self
        while call:
            yield call
            call = call.parent


@dataclass(eq=False)
class Value:
    """A tensor at one time: changing it in place makes a new value."""

    shape: tuple[int, ...]
    dtype: Any
    requires_grad: bool
    producer: "Op | None" = None
    users: list["Op"] = field(default_factory=list)
    # The model returns or stores it.
    is_kept: bool = False


@dataclass(eq=False)
class Op:
    index: int
    function: Any
    name: str
    is_in_place: bool
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    inputs: list[Value]
    outputs: list[Value]
    call: Call
    place: Place
    # Local names of the first operand, which tell `eps + x` from `x + eps`.
    first_names: tuple[str, ...]
    is_from_einops: bool
    autocast: Any

    def argument(self, position: int, *names: str, default: Any = None) -> Any:
        if position < len(self.args):
            return self.args[position]
        return next((self.kwargs[name] for name in names if name in self.kwargs), default)

    def arguments(self) -> list[tuple[int | str, Any]]:
        return [*enumerate(self.args), *self.kwargs.items()]

    def places(self) -> Iterator[tuple[Call, Place]]:
        """Where each running function stood, from the innermost out."""
        place: Place | None = self.place
        for call in self.call.lineage():
            if place:
                yield call, place
            place = call.place_in_parent

    def place_in(self, host: Call) -> Place:
        return next(place for call, place in self.places() if call is host)


def op_name(function: Any) -> tuple[str, bool]:
    """The name without underscores, and whether it works in place."""
    name = getattr(function, "__name__", "")
    if name == "__get__":
        name = getattr(function.__self__, "__name__", "")
    is_operator = name.startswith("__")
    is_in_place = name[3:-2] in ("add", "sub", "mul", "div", "truediv", "pow") and name[2] == "i"
    is_in_place &= is_operator
    name = name[3:-2] if is_in_place else name
    is_in_place |= name == "__setitem__" or (name.endswith("_") and not is_operator)
    return _ALIASES.get(name.strip("_"), name.strip("_")), is_in_place


def tensors_in(tree: Any) -> list[Any]:
    return [leaf for leaf in tree_leaves(tree) if isinstance(leaf, torch.Tensor)]


def _wraps(frame: FrameType, code: CodeType) -> bool:
    """Whether this frame is a decorator's wrapper around `code`."""
    if not frame.f_code.co_freevars or not frame.f_code.co_flags & inspect.CO_VARARGS:
        return False
    return any(runs(frame.f_locals.get(name), code) for name in frame.f_code.co_freevars)


def runs(function: Any, code: CodeType, depth: int = 6) -> bool:
    if not inspect.isfunction(function) or not depth:
        return False
    inner = (cell.cell_contents for cell in function.__closure__ or () if cell != CellType())
    return function.__code__ is code or any(runs(each, code, depth - 1) for each in inner)


class OpMode(TorchFunctionMode):
    """Numbers the torch calls that read values, and shows each to `run`."""

    def __init__(self) -> None:
        super().__init__()
        self.count = 0

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        name, is_in_place = op_name(func)
        if name in _DESCRIBING:
            return func(*args, **kwargs)
        self.count += 1
        return self.run(func, name, is_in_place or bool(kwargs.get("inplace")), args, kwargs)

    def run(self, function: Any, name: str, is_in_place: bool, args: Any, kwargs: Any) -> Any:
        raise NotImplementedError


class Tracer(OpMode):
    """Holds no tensor, so tracing takes no more memory than the pass itself."""

    def __init__(self, model: Any, before_change: Callable[[Any], None]) -> None:
        super().__init__()
        self.ops: list[Op] = []
        self._modules = {id(module) for module in model.modules()}
        self._before_change = before_change
        self._values = WeakIdKeyDictionary()
        self._calls: dict[FrameType, Call | None] = {}

    def record(self, forward: Callable[[], Any]) -> Any:
        self._calls = {sys._getframe(): None}
        try:
            with self:
                return forward()
        finally:
            self._calls = {}

    def mark_kept(self, tensors: list[Any]) -> None:
        for tensor in tensors:
            if tensor in self._values:
                self._values[tensor].is_kept = True

    def run(self, function: Any, name: str, is_in_place: bool, args: Any, kwargs: Any) -> Any:
        given = tensors_in((args, kwargs))
        traced_args, traced_kwargs = tree_map_only(torch.Tensor, self._value, (args, kwargs))
        read = given[:1] if name in _ONLY_FIRST_IS_READ else given
        inputs = [] if name.startswith(_NONE_IS_READ) else [self._value(t) for t in read]
        if is_in_place and given:
            self._before_change(given[0])
        elif name.startswith("embedding") and kwargs.get("max_norm") is not None:
            self._before_change(given[1])
        result = function(*args, **kwargs)
        if given and result is given[0] and not is_in_place and result.layout == torch.strided:
            # A cast that had nothing to do would do something in another dtype.
            result = result.view_as(result) if result.is_floating_point() else result

        frame, is_from_einops = sys._getframe(2), False
        while (source := frame.f_globals.get("__name__") or "").startswith(_INSIDE_AN_OP):
            frame, is_from_einops = (
                frame.f_back or frame,
                is_from_einops or source.startswith("einops"),
            )
        call = self._call(frame)
        if call is None:
            return result
        names: tuple[str, ...] = ()
        if len(given) == 1 and len(args) == 2 and name in ("add", "mul"):
            names = tuple(key for key, local in frame.f_locals.items() if local is given[0])
        device = given[0].device.type if given else "cpu"
        is_cast = device != "meta" and torch.is_autocast_enabled(device)
        op = Op(
            *(self.count, function, name, is_in_place, traced_args, traced_kwargs, inputs, []),
            call=call,
            place=_place(frame),
            first_names=names,
            is_from_einops=is_from_einops,
            autocast=torch.get_autocast_dtype(device) if is_cast else None,
        )
        for value in dict.fromkeys(inputs):
            value.users.append(op)
        for tensor in given[:1] if name == "setitem" else tensors_in(result):
            self._values.pop(tensor, None)
            op.outputs.append(self._value(tensor))
            op.outputs[-1].producer = op
        self.ops.append(op)
        return result

    def _value(self, tensor: Any) -> Value:
        value: Value | None = self._values.get(tensor)
        if value is None:
            shape = () if tensor.is_nested else tuple(tensor.shape)
            value = self._values[tensor] = Value(shape, tensor.dtype, tensor.requires_grad)
        return value

    def _call(self, frame: FrameType | None) -> Call | None:
        if frame is None:
            return None
        if frame in self._calls:
            # Frames that have returned must not keep their tensors alive.
            while next(reversed(self._calls)) is not frame:
                self._calls.popitem()
            return self._calls[frame]
        code, caller, through = frame.f_code, frame.f_back, ""
        is_decorated = False
        while caller and caller not in self._calls:
            source = caller.f_globals.get("__name__") or ""
            if source == "torch.nn.modules.module":
                through = through or "module"
            elif source.startswith(("torch.utils.checkpoint", "torch._")):
                through = "checkpoint" if "checkpoint" in source else through
            elif not (_wraps(caller, code) or _is_checkpointing(caller, through)):
                break
            is_decorated |= source != "torch.nn.modules.module"
            caller = caller.f_back
        parent = self._call(caller)
        receiver = frame.f_locals.get(code.co_varnames[0]) if code.co_argcount else None
        declared: Any = getattr(type(receiver), code.co_name, None)
        is_own = runs(declared, code)
        is_method = is_own and id(receiver) in self._modules and code.co_name not in vars(receiver)
        is_method = is_method and not code.co_name.startswith("__")
        is_receiver = is_own or code.co_varnames[:1] == ("self",)
        call = self._calls[frame] = Call(
            code,
            frame.f_globals,
            parent,
            _place(caller) if caller and parent else None,
            receiver if is_receiver and not isinstance(receiver, torch.Tensor) else None,
            receiver if is_method else None,
            through,
            declared.__code__ is not code if is_own else is_decorated,
        )
        return call


def _is_checkpointing(frame: FrameType, through: str) -> bool:
    return through == "checkpoint" and frame.f_globals.get("__name__") == "torch.autograd.function"


def _place(frame: FrameType) -> Place:
    return Place(frame.f_code, frame.f_lasti, frame.f_lineno)


class Capture(OpMode):
    """Runs the traced pass again, and keeps the tensors that `wanted` ops read."""

    def __init__(self, wanted: dict[Op, set[Value]]) -> None:
        super().__init__()
        self._wanted = {op.index: (op, values) for op, values in wanted.items()}
        self.tensors: dict[Value, Any] = {}

    def run(self, function: Any, name: str, is_in_place: bool, args: Any, kwargs: Any) -> Any:
        op, values = self._wanted.get(self.count, (None, set()))
        if op and op.name == name:
            traced = [v for v in tree_leaves((op.args, op.kwargs)) if isinstance(v, Value)]
            for value, tensor in zip(traced, tensors_in((args, kwargs)), strict=False):
                if value in values and value not in self.tensors and value.shape == tensor.shape:
                    self.tensors[value] = tensor.detach()
        if is_in_place and args and isinstance(args[0], torch.Tensor):
            changed = args[0].untyped_storage().data_ptr()
            for value, tensor in self.tensors.items():
                if tensor.untyped_storage().data_ptr() == changed:
                    self.tensors[value] = tensor.clone()
        return function(*args, **kwargs)
