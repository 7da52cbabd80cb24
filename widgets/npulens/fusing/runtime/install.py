"""Puts rewritten functions in place, on one model only."""

import copy
import functools
import hashlib
import inspect
import operator
import re
import sys
from collections.abc import Iterator
from types import CellType, CodeType, FunctionType, MethodType
from typing import Any

import torch

# A patch gives these their values.
MODEL = STRUCTURE = ""
GROUPS: list[dict[str, Any]] = []
SOURCES: dict[tuple[str, str], str] = {}
STAND_INS: dict[Any, Any] = {}


def digest(text: str) -> str:
    return hashlib.sha256("".join(text.split()).encode()).hexdigest()[:12]


@functools.cache
def identity(code: CodeType, file: str) -> tuple[str, str]:
    try:
        return code.co_name, digest(inspect.getsource(code))
    except OSError:
        return code.co_name, "no source"


def contents(cell: CellType) -> Any:
    return None if cell == CellType() else cell.cell_contents


def wrapped_in(function: Any, depth: int = 6) -> Iterator[tuple[str, str]]:
    """The identity of a function, and of those that it decorates."""
    if isinstance(function, FunctionType) and depth:
        yield identity(function.__code__, function.__code__.co_filename)
        for cell in function.__closure__ or ():
            yield from wrapped_in(contents(cell), depth - 1)


class Scope(dict[str, Any]):
    """Globals for a new body: this file's `npu_` functions, then whatever the old body saw."""

    def __init__(self, old: FunctionType, **names: Any) -> None:
        self.outer = old.__globals__
        self.cells = dict(zip(old.__code__.co_freevars, old.__closure__ or (), strict=True))
        self.update({k: v for k, v in self.outer.items() if k.startswith("__")}, **names)
        self.update({k: v for k, v in globals().items() if k.startswith("npu_")}, torch=torch)

    def __missing__(self, name: str) -> Any:
        return self.cells[name].cell_contents if name in self.cells else self.outer[name]


class Group:
    """Modules that get the same new bodies. `*` in a path is any number."""

    def __init__(
        self, paths: list[str], methods: list[str], bodies: dict[Any, Any], assumes: dict[str, str]
    ) -> None:
        self.paths, self.methods, self.assumes = paths, methods, assumes
        self.bodies = {replaced: body.__code__ for replaced, body in bodies.items()}
        self.rebuilt = functools.lru_cache(256)(self.rebuild)

    def version_of(self, callee: Any) -> Any:
        """What to call in place of `callee`, which is itself left as it is."""
        if callee in list(STAND_INS):
            return STAND_INS[callee]
        if isinstance(callee, FunctionType):
            return self.rebuilt(callee)
        if isinstance(callee, MethodType):
            return MethodType(self.version_of(callee.__func__), callee.__self__)
        if isinstance(callee, functools.partial):
            return functools.partial(self.version_of(callee.func), *callee.args, **callee.keywords)
        if isinstance(callee, torch.nn.Module):
            callee = copy.copy(callee)
            callee.forward = self.version_of(callee.forward)
        elif isinstance(type(callee).__call__, FunctionType):
            return self.version_of(callee.__call__)
        return callee

    def rebuild(self, old: Any) -> Any:
        found = list(wrapped_in(old))
        if self.bodies.keys().isdisjoint(found):
            return old
        if found[0] in self.bodies:
            new = FunctionType(self.bodies[found[0]], Scope(old, npu_version=self.version_of))
        else:  # A decorator's wrapper: copy it around the new body.
            cells = list(old.__closure__)
            for index, inner in enumerate(map(contents, cells)):
                if inner is not old and (rebuilt := self.rebuild(inner)) is not inner:
                    cells[index] = CellType(rebuilt)
            new = FunctionType(old.__code__, old.__globals__, closure=tuple(cells))
        new.__defaults__, new.__kwdefaults__ = old.__defaults__, old.__kwdefaults__
        new.__dict__["is_npu_patch"] = True
        return functools.update_wrapper(new, old)


def describe(value: Any) -> str | None:
    """A setting, such as an activation, as text. None for data."""
    if isinstance(value, torch.nn.Module):
        own = {k: describe(v) for k, v in vars(value).items() if k != "training" and k[0] != "_"}
        return f"{type(value).__name__} {own}"
    if isinstance(value, functools.partial):
        return f"{describe(value.func)} {value.keywords}"
    if isinstance(value, bool | int | float | str | None):
        return repr(value)
    return getattr(value, "__name__", None)


def structure(model: torch.nn.Module) -> str:
    modules = [(path, type(module).__name__) for path, module in model.named_modules()]
    weights = model.named_parameters(remove_duplicate=False)
    return digest(repr([modules, [(name, tuple(weight.shape)) for name, weight in weights]]))


def wildcard(path: str) -> str:
    return re.sub(r"(?<![^.])\d+(?![^.])", "*", path)


def find_source(module: str, name: str) -> Any:
    return functools.reduce(
        lambda o, n: getattr(o, n, None), name.split("."), sys.modules.get(module)
    )


def changes(model: torch.nn.Module) -> Iterator[tuple[torch.nn.Module, str, Any]]:
    def require(holds: bool, fault: str) -> None:
        if not holds:
            raise ValueError(f"This patch does not fit: {fault}. Run npulens.fuse on this model.")

    require(
        structure(model) == STRUCTURE, f"it is for a {MODEL} with other modules or weight shapes"
    )
    for (file, name), expected in SOURCES.items():
        found = [source for _, source in wrapped_in(find_source(file, name))]
        require(not found or expected in found, f"the source of {name} has changed")
    groups = [Group(**group) for group in GROUPS]
    for path, module in model.named_modules():
        for group in (g for g in groups if path in g.paths or wildcard(path) in g.paths):
            for name, expected in group.assumes.items():
                setting = describe(operator.attrgetter(name)(module))
                require(setting == expected, f"{name} of {path!r} is {setting}, not {expected}")
            for name in group.methods:
                old, own = getattr(type(module), name), vars(module).get(name)
                new = group.version_of(old)
                require(new is not old, f"the source of {name} of {path!r} has changed")
                is_free = (
                    own is None or hasattr(own, "is_npu_patch") or own == MethodType(old, module)
                )
                require(is_free, f"{name} of {path!r} is replaced already")
                yield module, name, MethodType(new, module)


def apply(model: torch.nn.Module) -> torch.nn.Module:
    """Patches `model` in place. If it does not fit, raises ValueError and changes nothing."""
    for module, name, method in list(changes(model)):
        vars(module)[name] = method
    return model
