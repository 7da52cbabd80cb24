"""What `nl.fuse` returns."""

import os
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path

import polars as pl

from npulens.errors import InputError


class Patch:
    """Tested replacements for a model's blocks.

    `sites` has a row for each time a block ran: replaced or refused, why, and the error measured.
    `error` is the largest relative error of the whole model's outputs and gradients with the patch.
    `code` is the text that `save` writes.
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
        code: str,
        apply: Callable[[str], AbstractContextManager[None]],
    ) -> None:
        self.sites, self.error, self.ran_on_npu = sites, error, ran_on_npu
        self.code = code
        self._model_name, self._tested, self._apply = model_name, tested, apply

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write a Python file that needs only torch and torch_npu. Its `apply(model)` patches."""
        file = Path(path).expanduser()
        try:
            file.write_text(self.code, encoding="utf-8")
        except OSError as error:
            raise InputError(f"{file} cannot be written: {error.strerror}.") from error
        return file

    def applied(self) -> AbstractContextManager[None]:
        """Patch the model inside a with block. `compare` judges its times only on an NPU."""
        return self._apply(self.code)

    def _summary(self) -> str:
        replaced = (self.sites["status"] == "replaced").sum()
        return f"{self._model_name}: {replaced} of {len(self.sites)} blocks replaced"

    def __repr__(self) -> str:
        return f"Patch({self._summary()}. {self._tested})"

    def _repr_html_(self) -> str:
        from npulens.fusing.display import patch_html  # It loads torch.

        return patch_html(self._summary(), self._tested, self.error, self.sites, self.code)
