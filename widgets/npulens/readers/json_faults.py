"""What was wrong with the text of a trace, and the warnings that say so."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from npulens.model.notes import counted


@dataclass
class Faults:
    """Byte offsets in the uncompressed text."""

    skipped: list[int] = field(default_factory=list)
    repaired: list[int] = field(default_factory=list)
    not_utf8: list[int] = field(default_factory=list)
    decimal_commas: list[int] = field(default_factory=list)
    thousands_commas: list[int] = field(default_factory=list)
    cut_off_at: int | None = None
    bad_envelope_at: int | None = None

    def describe(self, gzip_error: Exception | None) -> Iterator[str]:
        for offsets, noun, what in (
            (self.skipped, "event", "damaged and left out"),
            (self.repaired, "event", "with invalid JSON repaired"),
            (self.not_utf8, "event", "with text in GBK or another encoding than UTF-8 garbled"),
            (self.decimal_commas, "number", "with a comma read as decimal (2,500 as 2.5)"),
            (self.thousands_commas, "number", "with commas read as thousands (2,500 as 2500)"),
        ):
            if offsets:
                where = f"{'at' if len(offsets) == 1 else 'the first at'} byte {offsets[0]:,}"
                yield f"{counted(len(offsets), noun)} {what}, {where}."
        again = "Export or copy the profile again"
        if self.cut_off_at is not None:
            how = f" (broken gzip: {gzip_error})" if gzip_error else ""
            yield (
                f"cut off at byte {self.cut_off_at:,}{how}, so later events are missing. "
                f"{again} to get them."
            )
        elif gzip_error:
            yield f"its gzip fails its check ({gzip_error}), so any value may be wrong. {again}."
        elif self.bad_envelope_at is not None:
            yield (
                f"the JSON around the events, which end at byte {self.bad_envelope_at:,}, is "
                "invalid or cut off. No event is lost, but the rank, device or base time may be."
            )
