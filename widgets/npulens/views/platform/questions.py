"""What the chip inspector asks."""

from typing import Annotated, Protocol

from npulens.views.core.chip_choice import AvailableChips
from npulens.views.core.profile_data import ProfileData, derived
from npulens.views.core.questions import TypeScript
from npulens.views.core.session import Session, question
from npulens.views.platform.chip_description import describe_chips
from npulens.views.platform.metrics import KernelMetrics, Metrics, MetricsOfEach


class _WithChips(Protocol):
    chips: AvailableChips


@question(recorded=True)
def chips(
    source: _WithChips,
) -> Annotated[dict[str, object], TypeScript("core/chip", "ChipDescriptions")]:
    return describe_chips(source.chips)


@question(computed_in_page=True)
def metrics(
    session: Session,
    slices: list[int] | None = None,
    start_ns: float | None = None,
    end_ns: float | None = None,
) -> Metrics:
    return _metrics(session.data).total(slices, start_ns, end_ns)


@question(recorded=True)
def metrics_of_each(
    session: Session,
) -> MetricsOfEach:
    return _metrics(session.data).each()


@derived
def _metrics(data: ProfileData) -> KernelMetrics:
    return KernelMetrics(data.profile)
