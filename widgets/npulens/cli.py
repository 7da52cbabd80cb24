"""The `npulens` command. Each command imports what it needs, so that `--help` is quick."""

import os
import sys
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console

from npulens.errors import InputError

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)
messages = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)

PROFILE_HELP = "A profile: a folder, or a .json, .json.gz, .db or kernel CSV file."


@app.callback()
def describe() -> None:
    """Explore Ascend NPU profiles, and share what you find."""


@app.command(context_settings={"allow_extra_args": True, "ignore_unknown_options": True})
def lab(
    context: typer.Context,
    path: Annotated[
        str | None, typer.Argument(help=f"{PROFILE_HELP} Without one, a sample is opened.")
    ] = None,
) -> None:
    """Open JupyterLab on a ready notebook. Further options, such as --port=8889, go to it."""
    from npulens.sharing.starter import write_starter_notebook

    options = context.args
    # With no profile named, the first of JupyterLab's options lands in its place.
    if path and path.startswith("-"):
        options = [path, *options]
        path = None
    notebook = write_starter_notebook(Path.cwd(), Path(path) if path else None)
    messages.print(f"Opening {notebook.name}. Run its cells with Shift+Enter.")
    os.execv(sys.executable, [sys.executable, "-m", "jupyterlab", str(notebook), *options])


def main() -> None:
    try:
        app()
    except (InputError, OSError) as error:
        messages.print(f"npulens: {error}", style="red")
        sys.exit(1)
