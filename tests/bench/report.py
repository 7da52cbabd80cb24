"""Prints a benchmark's figures beside their targets."""

import time


def seconds(work):
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def report(what, figure, unit="×", *, at_most=None, at_least=None, note=""):
    """One line: the figure, its target if it has one, and whether that was met."""
    if at_most is not None:
        target = f"target ≤ {at_most:g} {unit}: {'met' if figure <= at_most else 'MISSED'}"
    elif at_least is not None:
        target = f"target ≥ {at_least:g} {unit}: {'met' if figure >= at_least else 'MISSED'}"
    else:
        target = ""
    print(f"{what:<62} {figure:>9,.3f} {unit:<4} {target:<28} {note}".rstrip(), flush=True)
