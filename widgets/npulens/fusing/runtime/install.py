"""Puts rewritten functions in place, on one model only."""

import copy
import dis
import functools
import hashlib
import inspect
import operator
import re
import sys
from bisect import bisect_left
from collections.abc import Iterator
from contextlib import suppress
from types import CellType, CodeType, FunctionType, MethodType
from typing import Any

import torch

# A patch gives these their values.
MODEL = STRUCTURE = ""
REPLACEMENTS: list[tuple[list[str], list[str], dict[str, Any], dict[str, str]]] = []
UNCHANGED: dict[str, str] = {}
# A patch leaves out the branches under those of these that are false for it.
HAS_OWN_CODE = HAS_SOURCES = HAS_SETTINGS = HAS_DECORATORS = True
CALLS_FUNCTIONS = CALLS_OBJECTS = CALLS_TORCH = KEEPS_BODIES = True


def digest(value: Any) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:8]


def bytecode(value: Any) -> Any:
    """What code does, whatever its comments and wherever it was defined."""
    if not isinstance(value, CodeType):
        return sorted(map(repr, value)) if isinstance(value, frozenset) else value
    padding, jumps = ("NOP", "PUSH_NULL", "EXTENDED_ARG"), dis.hasjrel + dis.hasjabs
    steps = [i for i in dis.get_instructions(value) if i.opname not in padding]
    places = [i.offset for i in steps]
    found: list[Any] = [constant for constant in value.co_consts if isinstance(constant, tuple)]
    for i in steps:
        operand = bisect_left(places, i.argval) if i.opcode in jumps else bytecode(i.argval)
        found += [i.opname.replace("METHOD", "ATTR"), operand]
    return found


def identity(code: CodeType, *more: Any) -> Iterator[str]:
    """Digests of a function. It is unchanged if any one of them is."""
    if HAS_OWN_CODE:
        yield digest([bytecode(code), more])
    with suppress(OSError):
        yield digest([inspect.getsource(code), more])


def describe(value: Any) -> str | None:
    """A setting, such as an activation, as text. None for data."""
    if isinstance(value, torch.nn.Module):
        own = {k: describe(v) for k, v in vars(value).items() if k != "training" and k[0] != "_"}
        has_hooks = any(v for k, v in vars(value).items() if k.endswith("_hooks") and "ward" in k)
        return f"{type(value).__name__} {own}" + " with hooks" * has_hooks
    if isinstance(value, functools.partial):
        return f"{describe(value.func)} {value.keywords}"
    parts = value.values() if type(value) is dict else value if type(value) is tuple else [value]
    is_plain = all(isinstance(part, bool | int | float | str | None) for part in parts)
    return repr(value) if is_plain else getattr(value, "__name__", None)


def structure(model: torch.nn.Module) -> str:
    modules = [(path, type(module).__name__) for path, module in model.named_modules()]
    weights = model.named_parameters(remove_duplicate=False)
    return digest([modules, [(name, tuple(weight.shape)) for name, weight in weights]])


def wildcard(path: str) -> str:
    return re.sub(r"(?<![^.])\d+(?![^.])", "*", path)


def imported_identity(name: str) -> list[str] | None:
    """Of the code and defaults of "module:function". None if that has not been imported."""
    module, _, path = name.partition(":")
    try:
        function = inspect.unwrap(operator.attrgetter(path)(sys.modules[module]))
        defaults = *(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()
    except (KeyError, AttributeError):
        return None
    return list(identity(function.__code__, *map(describe, defaults)))


class Scope(dict):  # type: ignore[type-arg]
    """Globals for a new body: this file's `npu_` functions, then whatever the old body saw."""

    def __init__(self, old: FunctionType, version_of: Any, callees: Any = ()) -> None:
        self.outer, self.callees, self["npu_version"] = old.__globals__, callees, version_of
        self.cells = dict(zip(old.__code__.co_freevars, old.__closure__ or (), strict=True))
        self.update({k: v for k, v in self.outer.items() if k.startswith("__")}, torch=torch)
        self.update({k: v for k, v in globals().items() if k.startswith("npu_")})

    def __missing__(self, name: str) -> Any:
        value = self.cells[name].cell_contents if name in self.cells else self.outer[name]
        return self["npu_version"](value) if name in self.callees else value


@functools.lru_cache(256)
def rewrapped(old: FunctionType, rebuilt: Any, depth: int = 6) -> Any:
    """If `old` is a decorator's wrapper, a copy of it around the new body."""
    if rebuilt(old) is not old or not depth:
        return rebuilt(old)
    cells = list(old.__closure__ or ())
    for index, cell in enumerate(cells):
        inner = cell != CellType() and cell.cell_contents
        if isinstance(inner, FunctionType) and rewrapped(inner, rebuilt, depth - 1) is not inner:
            cells[index] = CellType(rewrapped(inner, rebuilt, depth - 1))
    if all(map(operator.is_, cells, old.__closure__ or ())):
        return old
    new = FunctionType(old.__code__, old.__globals__, None, old.__defaults__, tuple(cells))
    new.__kwdefaults__, vars(new)["is_npu_patch"] = old.__kwdefaults__, True
    return functools.update_wrapper(new, old)


def versions(bodies: dict[str, Any]) -> Any:
    """Makes `npu_version`. It gives a copy with the new body, and leaves the original as it is."""

    @functools.lru_cache(256)
    def rebuilt(old: FunctionType) -> Any:
        body = next((bodies[k] for d in identity(old.__code__) for k in bodies if d in k), None)
        if body is None:
            return old
        if KEEPS_BODIES and isinstance(body, list):
            scope = Scope(old, version_of, callees=body)
            new = FunctionType(old.__code__.replace(), scope, closure=old.__closure__)
        else:
            new = FunctionType(body.__code__, Scope(old, version_of))
        new.__defaults__, new.__kwdefaults__ = old.__defaults__, old.__kwdefaults__
        vars(new)["is_npu_patch"] = True
        return functools.update_wrapper(new, old)

    def version_of(callee: Any) -> Any:
        if CALLS_TORCH:
            name = getattr(callee, "__name__", "")
            if name in bodies and callee is getattr(torch.nn.functional, name):
                return bodies[name]
        if isinstance(callee, FunctionType):
            return rewrapped(callee, rebuilt) if HAS_DECORATORS else rebuilt(callee)
        if CALLS_FUNCTIONS and isinstance(callee, functools.partial):
            return functools.partial(version_of(callee.func), *callee.args, **callee.keywords)
        if CALLS_OBJECTS:
            if isinstance(callee, MethodType):
                return MethodType(version_of(callee.__func__), callee.__self__)
            if isinstance(callee, torch.nn.Module):
                callee = copy.copy(callee)
                callee.forward = version_of(callee.forward)
            elif isinstance(type(callee).__call__, FunctionType):
                return version_of(callee.__call__)
        return callee

    return version_of


def changes(model: torch.nn.Module) -> Iterator[tuple[torch.nn.Module, str, Any]]:
    """Checks that the model is the one that was tested, and gives each new method."""

    def require(holds: bool, fault: str) -> None:
        if not holds:
            raise ValueError(f"This patch does not fit: {fault}. Run npulens.fuse on this model.")

    require(structure(model) == STRUCTURE, f"it is for a {MODEL} with other modules or weights")
    if HAS_SOURCES:
        for name, expected in UNCHANGED.items():
            found = imported_identity(name)
            require(found is None or any(d in expected for d in found), f"{name} has changed")
    for paths, methods, bodies, settings in REPLACEMENTS:
        version_of = versions(bodies)
        for path, module in model.named_modules():
            if path not in paths and wildcard(path) not in paths:
                continue
            if HAS_SETTINGS:
                for name, expected in settings.items():
                    setting = describe(operator.attrgetter(name)(module))
                    require(setting == expected, f"{name} of {path!r} is {setting}, not {expected}")
            for name in methods:
                old, own = getattr(type(module), name), vars(module).get(name)
                require(version_of(old) is not old, f"{name} of {path!r} has changed")
                is_free = hasattr(own, "is_npu_patch") or own in (None, MethodType(old, module))
                require(is_free, f"{name} of {path!r} is replaced already")
                yield module, name, MethodType(version_of(old), module)


def apply(model: torch.nn.Module) -> torch.nn.Module:
    """Patches `model` in place. If it does not fit, raises ValueError and changes nothing."""
    for module, name, method in list(changes(model)):
        vars(module)[name] = method
    return model
