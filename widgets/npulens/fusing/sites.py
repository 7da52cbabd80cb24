"""The table of what was replaced or refused."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from npulens.advice.rules.rulebook import rulebook
from npulens.fusing.block_tests import Result
from npulens.fusing.blocks import RefusedError
from npulens.fusing.edits import Edit
from npulens.fusing.limits import limits_of
from npulens.fusing.trace import Op

_SCHEMA = {
    **dict.fromkeys(("module", "rule", "api", "status", "reason", "evidence"), pl.String),
    **dict.fromkeys(("error", "gradient_error", "tolerance"), pl.Float64),
    **dict.fromkeys(("unfused_ns", "fused_ns"), pl.Int64),
    **{"file": pl.String, "line": pl.Int64, "note": pl.String},
}
# Where no op rule has the name.
_APIS = {"add_rms_norm": "npu_add_rms_norm"}
_TRAINED_BIAS = (
    "Fused only when no gradient is needed: its bias is trained, and the API is not known to give "
    "that a gradient."
)
_CONCATENATED = (
    "The two projections' outputs are joined by a copy, which takes back much of the gain."
)


@dataclass
class Site:
    rule: str
    anchor: Op
    edit: Edit | None = None
    result: Result | None = None
    reason: str | None = None
    error: float | None = None

    def refuse(self, refusal: RefusedError) -> None:
        self.edit, self.result, self.reason, self.error = None, None, str(refusal), refusal.error

    @property
    def expected_calls(self) -> Counter[str]:
        """With a residual, either of two APIs may be called."""
        is_known = self.result and self.rule != "add_rms_norm"
        return self.result.calls if self.result and is_known else Counter()


def site_frame(model: Any, sites: Sequence[Site]) -> pl.DataFrame:
    paths = {id(module): path for path, module in model.named_modules()}
    rules = {rule.text.name: rule.text for rule in rulebook(None)}
    rows = []
    for site in sites:
        rule, result = rules.get(site.rule), site.result
        api = rule.api if rule else f"torch_npu.{_APIS[site.rule]}"
        call, place = site.anchor.call, site.anchor.place
        if site.edit:
            call = site.edit.block.host
            place = (
                site.edit.block.first_op if site.edit.wrapped else site.edit.block.ops[-1]
            ).place_in(call)
        module = next((each.module for each in call.lineage() if each.module is not None), model)
        row = {
            "module": paths[id(module)],
            "rule": site.rule,
            "api": api,
            "status": "replaced" if result else "refused",
            "reason": _caveat(site, result) if result else site.reason,
            "evidence": "tested" if result or site.error is not None else "data flow",
            "error": site.error,
            "file": place.f_code.co_filename,
            "line": place.f_lineno,
            "note": _note(api, rule.numerics if rule else None),
        }
        rows.append(
            row | {key: value for key, value in vars(result).items() if key in _SCHEMA}
            if result
            else row
        )
    return pl.DataFrame(rows, schema=_SCHEMA)


def _caveat(site: Site, result: Result) -> str | None:
    if site.rule == "add_rms_norm":
        return "It has no backward, so with gradients the patch adds and then calls `npu_rms_norm`."
    if not result.calls:
        return _TRAINED_BIAS
    return _CONCATENATED if site.rule.endswith("_separate") else None


def _note(api: str, numerics: str | None) -> str:
    limits = limits_of(api.removeprefix("torch_npu."))
    parts = [
        numerics,
        limits.cann and f"It needs CANN {limits.cann}.",
        limits.chips and f"It is documented for {', '.join(limits.chips)}.",
        limits.only_for and f"The vendor documents it for {limits.only_for} only.",
    ]
    return " ".join(part for part in parts if part)
