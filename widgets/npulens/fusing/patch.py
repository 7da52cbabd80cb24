"""What `nl.fuse` returns."""

import os
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import cached_property
from pathlib import Path

import polars as pl

from npulens.errors import InputError


class Patch:
    """Tested replacements for a model's blocks.

    `sites` has a row for each time a block ran: replaced or refused, why, and the error measured.
    `error` is the largest relative error of the whole model's outputs and gradients with the patch.
    `ran_on_npu` is false where the tests used a stand-in for torch_npu.
    """

    def __init__(
        self,
        sites: pl.DataFrame,
        error: float | None,
        ran_on_npu: bool,
        *,
        model_name: str,
        tested: str,
        text: str,
        apply: Callable[[str], AbstractContextManager[None]],
    ) -> None:
        self.sites, self.error, self.ran_on_npu = sites, error, ran_on_npu
        self._model_name, self._tested, self._text, self._apply = model_name, tested, text, apply

    @cached_property
    def code(self) -> str:
        """The text that `save` writes."""
        import black  # It is slow to import, and only this needs it.

        return str(black.format_str(self._text, mode=black.Mode(line_length=100)))

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write a Python file that needs only torch and torch_npu. Its `apply(model)` patches."""
        file = Path(path).expanduser()
        try:
            file.write_text(self.code, encoding="utf-8")
        except OSError as error:
            raise InputError(f"{file} cannot be written: {error.strerror}.") from error
        return file

    def applied(self) -> AbstractContextManager[None]:
        """Patch the model inside a with block. Times mean nothing unless `ran_on_npu`."""
        return self._apply(self.code)

    def _summary(self) -> str:
        replaced = (self.sites["status"] == "replaced").sum()
        return f"{self._model_name}: {replaced} of {len(self.sites)} blocks replaced"

    def __repr__(self) -> str:
        return f"Patch({self._summary()}. {self._tested})"

    def _repr_html_(self) -> str:
        from npulens.fusing.display import patch_html  # It loads torch.

        return patch_html(self._summary(), self._tested, self.error, self.sites, self.code)
