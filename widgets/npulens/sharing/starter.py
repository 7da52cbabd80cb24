"""The notebook that `npulens lab` opens."""

from itertools import count
from pathlib import Path

from nbformat import v4, writes

from npulens.errors import InputError
from npulens.ranks.job import is_job

_KERNEL = {"name": "python3", "display_name": "Python 3", "language": "python"}


def write_starter_notebook(folder: Path, profile: Path | None) -> Path:
    """A new notebook in `folder` that explores the profile, or the sample. Nothing is replaced."""
    if profile and not profile.exists():
        raise InputError(f"{profile} does not exist. Name a profile, or none to open the sample.")
    load = "load_ranks" if profile and is_job(profile) else "load"
    loading = (
        f"nl.{load}({str(profile.resolve())!r})" if profile else 'nl.sample("synthetic_ascend")'
    )
    cells = [
        v4.new_markdown_cell("Run the cells with Shift+Enter, then click a match to zoom to it."),
        v4.new_code_cell(
            f"import npulens as nl\n\nprofile = {loading}\nexplorer = nl.explore(profile)\nexplorer"
        ),
        v4.new_code_cell("nl.matches(profile)"),
    ]
    text = writes(v4.new_notebook(cells=cells, metadata={"kernelspec": _KERNEL}))
    names = ("npulens.ipynb" if number == 1 else f"npulens_{number}.ipynb" for number in count(1))
    path = next(folder / name for name in names if not (folder / name).exists())
    with path.open("x", encoding="utf-8") as file:
        file.write(text)
    return path
