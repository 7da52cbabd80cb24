"""The `npulens` command. Each command imports what it needs, so that `--help` is quick."""

import atexit
import gc
import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Annotated, Literal

import typer
from rich.console import Console

import npulens
from npulens.errors import InputError, printable
from npulens.sharing.page_limit import DEFAULT_MAX_MB

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)
_messages = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)

PROFILE_HELP = "A profile: a folder, or a .json, .json.gz, .db or kernel CSV file."
JOB_HELP = f"{PROFILE_HELP} Or a job: a folder with a capture for each rank."

Output = Annotated[Path, typer.Option("--output", "-o", help="The .html file to write.")]
Redact = Annotated[bool, typer.Option("--redact", help="Remove directories, user and host names.")]
RedactWords = Annotated[
    list[str] | None,
    typer.Option(
        "--redact-word", metavar="WORD", help="Redact, and remove this too. May be repeated."
    ),
]
Scheduler = Annotated[
    str | None,
    typer.Option(metavar="ADDRESS", help="A Dask scheduler whose workers read the ranks."),
]
Workers = Annotated[int | None, typer.Option(min=1, help="Local processes that read the ranks.")]
CommunicationFiles = Annotated[
    list[str] | None,
    typer.Option(metavar="FILE", help="More kernels that communicate, in TOML. May be repeated."),
]
MaxMb = Annotated[float, typer.Option(help="Thin large profiles to fit this many megabytes.")]


def say(message: str, style: str | None = None) -> None:
    _messages.print(printable(message), style=style)


@app.callback()
def describe() -> None:
    """Explore Ascend NPU profiles, and share what you find."""


@app.command(context_settings={"allow_extra_args": True, "ignore_unknown_options": True})
def lab(
    context: typer.Context,
    path: Annotated[
        str | None, typer.Argument(help=f"{JOB_HELP} Without one, a sample is opened.")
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
    say(f"Opening {notebook.name}. Run its cells with Shift+Enter.")
    os.execv(sys.executable, [sys.executable, "-m", "jupyterlab", str(notebook), *options])


@app.command()
def report(
    path: Annotated[Path, typer.Argument(help=JOB_HELP)],
    output: Output,
    redact: Redact = False,
    words: RedactWords = None,
    max_mb: MaxMb = DEFAULT_MAX_MB,
    stack: Annotated[
        list[int] | None,
        typer.Option(help="A rank to save in a job's timeline. May be repeated."),
    ] = None,
    communication: CommunicationFiles = None,
    scheduler: Scheduler = None,
    workers: Workers = None,
) -> None:
    """Save a profile's explorer, or a job's cluster view, as one page that works offline."""
    from npulens.sharing.files import page_path

    target = page_path(output)
    with opened(path, communication, scheduler, workers) as subject:
        view = npulens.explore(subject)
    if isinstance(view, npulens.ClusterView):
        by_lateness = view.ranks.lateness["rank"]
        view.stacked = stack or sorted({by_lateness[0], by_lateness[-1]})
    elif stack:
        raise InputError(f"--stack chooses among the ranks of a job, and {path} is one profile.")
    announce(view.save(target, redact=words or redact, max_mb=max_mb))


@contextmanager
def opened(
    path: Path, communication: list[str] | None, scheduler: str | None, workers: int | None
) -> "Iterator[npulens.Profile | npulens.Ranks]":
    """A job or a profile, with its warnings printed."""
    from npulens.ranks.job import is_job
    from npulens.ranks.workers import dask_client

    with dask_client(scheduler) if scheduler else nullcontext() as client:
        subject = (
            npulens.load_ranks(path, executor=client, workers=workers, communication=communication)
            if scheduler or is_job(path)
            else npulens.load(path, communication=communication)
        )
        for warning in subject.warnings:
            say(f"Warning: {warning}", style="yellow")
        yield subject


@app.command()
def compare(
    before: Annotated[Path, typer.Argument(help=PROFILE_HELP)],
    after: Annotated[Path, typer.Argument(help="The same model's profile after a change.")],
    output: Output,
    redact: Redact = False,
    words: RedactWords = None,
    max_mb: MaxMb = DEFAULT_MAX_MB,
    communication: CommunicationFiles = None,
) -> None:
    """Save what changed between two profiles, or two jobs, as one page."""
    from npulens.ranks.job import is_job
    from npulens.sharing.files import page_path

    target = page_path(output)
    runs = (
        (npulens.load_ranks if is_job(path) else npulens.load)(path, communication=communication)
        for path in (before, after)
    )
    comparison = npulens.compare(*runs)
    for warning in comparison.warnings:
        say(f"Warning: {warning}", style="yellow")
    announce(comparison.save(target, redact=words or redact, max_mb=max_mb))


@app.command()
def export(
    notebook: Annotated[Path, typer.Argument(help="An .ipynb file. It is run, and not changed.")],
    output: Output,
    redact: Redact = False,
    words: RedactWords = None,
    max_mb: MaxMb = DEFAULT_MAX_MB,
    kernel: Annotated[str | None, typer.Option(help="In place of the notebook's own.")] = None,
    code: Annotated[bool, typer.Option(help="Show the cells' code.")] = True,
) -> None:
    """Run a notebook, and save it as one page whose views stay interactive."""
    from npulens.sharing import exporter

    announce(
        exporter.export(
            notebook, output, redact=words or redact, max_mb=max_mb, kernel=kernel, code=code
        )
    )


def announce(page: Path) -> None:
    say(f"Saved {page} ({page.stat().st_size / 1e6:.1f} MB).")


@app.command()
def advise(
    path: Annotated[Path, typer.Argument(help=JOB_HELP)],
    form: Annotated[Literal["table", "csv", "json"], typer.Option("--format")] = "table",
    rules: Annotated[
        list[str] | None,
        typer.Option(metavar="FILE", help="Your own rules, in TOML. May be repeated. Or: insight."),
    ] = None,
    communication: CommunicationFiles = None,
    scheduler: Scheduler = None,
    workers: Workers = None,
) -> None:
    """Print what limits the step and what to change, the largest predicted saving first."""
    from npulens.sharing.printed_advice import as_csv, as_json, as_table

    with opened(path, communication, scheduler, workers) as profile:
        findings = npulens.advise(profile, rules=rules)
    if form == "table":
        Console().print(as_table(profile, findings))
    else:
        text = as_csv(findings) if form == "csv" else as_json(findings)
        typer.echo(text.encode(), nl=False)


def main() -> None:
    # A command is mostly imports, whose objects are never garbage, so it seldom looks for any.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    # A name that the locale cannot spell is printed as its code, and stops nothing.
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        app()
    except (InputError, OSError) as error:
        say(f"npulens: {error}", style="red")
        sys.exit(1)
