"""Narrows down which chip ran a profile. No profile names the model, so this never claims one."""

from collections.abc import Callable
from dataclasses import dataclass

import polars as pl

from npulens.chips.catalogue import catalogue, lookalikes, seen_mhz
from npulens.chips.chip import Chip
from npulens.chips.lookup import name_key
from npulens.model.profile import Profile

# A profile names the `Chip_type` of a chip's file, which A2 and A3 share, and never the model.
_ARCH_OF_DEVICE = {"910a": 1001, "910": 1001, "910b": 2201, "91093": 2201}
# Shorter kernels' times are rounded too coarsely to give a clock.
_SHORTEST_NS = 5000
_CLOCK_TOLERANCE = 0.01
_CUBE_TASKS = ("AI_CORE", "MIX_AIC")


@dataclass(frozen=True)
class Identification:
    """What a profile shows of its chip. Unknown is None."""

    cube_cores: int | None = None
    clock_mhz: int | None = None
    # Each is a fact and where it was found.
    evidence: tuple[str, ...] = ()
    # The catalogue's chips that fit the evidence, the likeliest first. Empty if none narrows it.
    fitting: tuple[Chip, ...] = ()

    @property
    def candidates(self) -> list[str]:
        """The names of the fitting chips, and of models that no profile tells from them."""
        return [name for chip in self.fitting for name in (chip.name, *lookalikes(chip))]

    @property
    def likeliest(self) -> str | None:
        return self.fitting[0].name if self.fitting else None

    def allows(self, chip: Chip) -> bool:
        """Whether this may be the chip that ran the profile."""
        if self.fitting and any(chip.name in (c.name, *lookalikes(c)) for c in catalogue()):
            return chip.name in self.candidates
        # The catalogue is not every chip, so one outside it need only agree with the evidence.
        return self.cube_cores in (None, chip.cube_cores) and self.arch in (None, chip.arch)

    @property
    def arch(self) -> int | None:
        archs = {chip.arch for chip in self.fitting}
        return archs.pop() if len(archs) == 1 else None


def identify(profile: Profile) -> Identification:
    """Narrow the catalogue by the profile's device family, core count and clock, in that order."""
    if not profile.capture.is_ascend:
        return Identification()
    kernels = profile.kernels
    kernel_mhz = _kernel_clock(kernels)
    counter_mhz = _counter_clock(profile.counters)
    mhz = counter_mhz or kernel_mhz
    cores = _cube_cores(kernels, kernel_mhz or counter_mhz)
    fitting: list[Chip] = []
    evidence: list[str] = []

    def narrow(fact: str, fits: Callable[[Chip], bool]) -> None:
        left = list(filter(fits, fitting or catalogue()))
        among = "none of the candidates" if fitting else "no chip in the catalogue"
        evidence.append(fact if left else f"{fact}, which fits {among}")
        fitting[:] = left or fitting

    if device := profile.capture.device_name:
        narrow(f"Device {device}, as the profile records it", lambda c: _is_device(c, device))
    if cores:
        fact = f"{cores} cube cores, from kernels' cycles and cube utilisation"
        narrow(fact, lambda chip: chip.cube_cores == cores)
    elif listed := profile.capture.ai_cores:
        # The vendor's own sample lists 25 for a chip of 24.
        fact = f"{listed} AI cores, from info.json"
        narrow(fact, lambda chip: chip.ai_cores in (listed, listed - 1))
    if mhz:
        origin = "the AI Core Freq counter" if counter_mhz else "kernels' cycles and times"
        # Once the cores have ruled every chip out, a clock must not bring one back.
        is_possible = bool(fitting) or not (cores or profile.capture.ai_cores)
        is_only_fact = not evidence
        narrow(f"{mhz} MHz, from {origin}", lambda c: is_possible and _is_near(c.cube_mhz, mhz))
        fitting.sort(key=lambda chip: (abs((chip.cube_mhz or 0) - mhz), chip.cube_mhz))
        if is_only_fact:
            # One family's rated clock is another's real one, so alone it cannot part them.
            fitting[:0] = [chip for chip in catalogue() if _is_near(seen_mhz(chip), mhz)]
    if fitting and not cores and (blocks := _most_cube_blocks(kernels)):
        evidence.append(f"Cube kernels use up to {blocks} blocks, which hints at the core count")
        fitting.sort(key=lambda chip: chip.cube_cores != blocks)
    return Identification(cores, mhz, tuple(evidence), tuple(fitting))


def _is_device(chip: Chip, device: str) -> bool:
    key = name_key(device)
    if key in _ARCH_OF_DEVICE:
        return chip.arch == _ARCH_OF_DEVICE[key]
    return any(name_key(name).startswith(key) for name in (chip.name, *lookalikes(chip)))


def _is_near(known_mhz: int | None, mhz: int) -> bool:
    return abs((known_mhz or 0) - mhz) <= mhz * _CLOCK_TOLERANCE


def _counter_clock(counters: pl.DataFrame) -> int | None:
    # An idle chip lowers its clock.
    mhz = counters.select(pl.col("value").filter(pl.col("name") == "AI Core Freq").max()).item()
    return round(mhz) if mhz else None


def _positive_values(kernels: pl.DataFrame, figure: pl.Expr, tasks: tuple[str, ...]) -> pl.Series:
    """A figure for each long kernel of some task types that recorded what it needs."""
    if not set(figure.meta.root_names()) <= set(kernels.columns):
        return pl.Series(dtype=pl.Float64)
    is_wanted = (pl.col("dur_ns") > _SHORTEST_NS) & pl.col("core").is_in(tasks)
    values = kernels.select(figure.filter(is_wanted)).to_series()
    return values.filter(values.is_finite() & (values > 0))


def _kernel_clock(kernels: pl.DataFrame) -> int | None:
    for cycles, time_ns, tasks in (
        ("aic_total_cycles", "aicore_ns", _CUBE_TASKS),
        ("aiv_total_cycles", "aiv_ns", ("AI_VECTOR_CORE",)),
    ):
        per_block = pl.col(cycles) / pl.col(time_ns) / pl.col("block_dim")
        mhz = _positive_values(kernels, per_block * 1000, tasks).sort()
        if mhz.len():
            # A kernel with more blocks than cores runs in waves, and gives half the clock or less.
            single_wave = mhz.filter(mhz > 0.75 * mhz[-1 - mhz.len() // 100])
            return int(round(single_wave[single_wave.len() // 2], -1))
    return None


def _cube_cores(kernels: pl.DataFrame, mhz: int | None) -> int | None:
    busy_ns = pl.col("dur_ns") * pl.col("cube_utilization_percent") / 100
    total_mhz = _positive_values(kernels, pl.col("aic_total_cycles") / busy_ns * 1000, _CUBE_TASKS)
    return round(total_mhz.sort()[total_mhz.len() // 2] / mhz) if mhz and total_mhz.len() else None


def _most_cube_blocks(kernels: pl.DataFrame) -> int | None:
    blocks = pl.col("block_dim").filter(pl.col("core").is_in(_CUBE_TASKS))
    most: int | None = kernels.select(blocks.max()).item()
    return most
