"""Finds a chip by name or path: in the user's CANN install, else in the catalogue."""

import os
import re
from dataclasses import replace
from difflib import get_close_matches
from pathlib import Path
from typing import overload

from npulens.chips.catalogue import catalogue, lookalikes
from npulens.chips.chip import Chip
from npulens.chips.chip_file import read_chip_file
from npulens.chips.path_table import built_in_paths, read_paths
from npulens.errors import InputError

ChipLike = Chip | str | os.PathLike[str]

_DEFAULT_ROOTS = ("/usr/local/Ascend/cann", "/usr/local/Ascend/ascend-toolkit/latest")
_DATA_PARENTS = ("*-linux", "compiler", "atc")
# Names that the compiler accepts, though CANN has no file for them.
_STAND_INS = {"950pr9582": "950pr9589", "950dt9579": "950dt9572", "910": "910a"}


def chip(name: str | os.PathLike[str], *, paths: str | os.PathLike[str] | None = None) -> Chip:
    """A chip, by a name such as `910B3` or `ASCEND_910B3`, or by the path of a CANN `.ini`.

    A name is looked for in the CANN install and then in the built-in catalogue, which lists no
    intrinsics. `paths` is a `platforminfo.ini` whose table replaces the built-in memory paths.
    """
    if not isinstance(name, str | os.PathLike):
        raise InputError(f"A chip is a name such as '910B3' or the path of an .ini, not {name!r}.")
    if not isinstance(paths, str | os.PathLike | None):
        raise InputError(f"paths is the path of a platforminfo.ini, not {paths!r}.")
    if isinstance(name, str) and not re.search(r"[/\\]|\.ini$", name, re.IGNORECASE):
        found = _by_name(name)
    else:
        found = read_chip_file(Path(name).expanduser())
    if paths is None:
        graph, warnings = built_in_paths(found.arch)
    else:
        graph, warnings = read_paths(Path(paths).expanduser(), found.arch)
    return replace(found, _graph=graph, warnings=(*found.warnings, *warnings))


@overload
def as_chip(given: ChipLike) -> Chip: ...
@overload
def as_chip(given: None) -> None: ...
def as_chip(given: ChipLike | None) -> Chip | None:
    return given if given is None or isinstance(given, Chip) else chip(given)


def name_key(name: str) -> str:
    """What every usual spelling of a name has in common."""
    return re.sub(r"[^a-z0-9]", "", name.lower()).removeprefix("huawei").removeprefix("ascend")


def installed_files() -> dict[str, Path]:
    """The chip files of the first CANN install that has any, by `name_key`."""
    for root in filter(None, (os.environ.get("ASCEND_HOME_PATH"), *_DEFAULT_ROOTS)):
        for folder in _DATA_PARENTS:
            if files := sorted(Path(root).glob(f"{folder}/data/platform_config/*.ini")):
                return {name_key(path.stem): path for path in files}
    return {}


def _by_name(name: str) -> Chip:
    key = name_key(name)
    if key == "910b":
        raise InputError(
            f"{name!r} is how profiles name the whole family of 910B1 to 910B4: choose one of "
            "those. CANN's Ascend910B.ini is an older, different chip; pass its path to load it."
        )
    files = installed_files()
    built_in = {name_key(entry.name): entry for entry in catalogue()}
    for wanted in (key, _STAND_INS.get(key)):
        if wanted in files or wanted in built_in:
            found = read_chip_file(files[wanted]) if wanted in files else built_in[wanted]
            note = f"CANN has no file named {name}. It stands for {found.name}."
            return found if wanted == key else replace(found, warnings=(*found.warnings, note))
    names = {key: entry.name for key, entry in built_in.items()}
    raise _unknown(name, names | {key: path.stem for key, path in files.items()})


def _unknown(name: str, names: dict[str, str]) -> InputError:
    key = name_key(name)
    for entry in catalogue():
        if key in map(name_key, lookalikes(entry)):
            return InputError(
                f"{name} is not in the built-in catalogue. Pass the path of its CANN .ini, "
                f"or use {entry.name}, which has the same core count and clock."
            )
    members = [known for known in names if key and known.startswith(key)]
    close = [names[known] for known in members or get_close_matches(key, names, n=4)]
    advice = f"Did you mean {' or '.join(close[:6])}?" if close else ""
    listed = f"Choose from {', '.join(names.values())}."
    return InputError(
        f"No chip is named {name!r}. {advice or listed} A CANN .ini's path works too."
    )
