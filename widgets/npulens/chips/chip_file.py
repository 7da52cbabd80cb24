"""Reads a chip's `.ini` from CANN's `platform_config` folder."""

import configparser
import math
import re
from fractions import Fraction
from pathlib import Path

from npulens.chips.chip import Chip
from npulens.chips.figures import CubeFlops, Rates, Registers, Sizes
from npulens.chips.intrinsics import CoreKind, Intrinsic, intrinsic
from npulens.chips.text_file import read_lines
from npulens.errors import InputError

_REQUIRED_SECTIONS = ("version", "SoCInfo", "AICoreSpec")
_USUAL_SECTIONS = ("AICoreMemoryRates", "DtypeMKN", "CPUCache", "AICoreintrinsicDtypeMap")
_INTRINSIC_SECTIONS: dict[str, CoreKind] = {
    "AICoreintrinsicDtypeMap": "AI core",
    "CUBECoreintrinsicDtypeMap": "cube",
    "VectorCoreintrinsicDtypeMap": "vector",
}
_BUFFER_KEYS = {
    "l1": "l1_size",
    "l0a": "l0_a_size",
    "l0b": "l0_b_size",
    "l0c": "l0_c_size",
    "bt": "bt_size",
    "fix_quant_pre": "fb0_size",
}
_RATE_KEYS = {
    "gm": "ddr_rate",
    "gm_read": "ddr_read_rate",
    "gm_write": "ddr_write_rate",
    "l2": "l2_rate",
    "l2_read": "l2_read_rate",
    "l2_write": "l2_write_rate",
    "l1_to_l0a": "l1_to_l0_a_rate",
    "l1_to_l0b": "l1_to_l0_b_rate",
    "l1_to_ub": "l1_to_ub_rate",
    "l0c_to_ub": "l0_c_to_ub_rate",
    "ub_to_l1": "ub_to_l1_rate",
    "ub_to_l2": "ub_to_l2_rate",
    "ub_to_gm": "ub_to_ddr_rate",
}


class _Ini:
    """Typed values by section and key, in any case. An empty or absent one is None."""

    def __init__(self, path: Path) -> None:
        self.name = path.name
        self.warnings: list[str] = []
        lines = read_lines(path)
        try:
            parser = self._parse(lines, strict=True)
        except (configparser.DuplicateOptionError, configparser.DuplicateSectionError) as error:
            repeated = getattr(error, "option", f"[{error.section}]")
            self.warnings.append(
                f"{self.name}, line {error.lineno}: {repeated} appears twice. "
                "The last value is shown; CANN would use the first."
            )
            parser = self._parse(lines, strict=False)
        self._sections = {
            name.strip().lower(): {key: value.strip("\"'") for key, value in parser[name].items()}
            for name in parser.sections()
        }

    def _parse(self, lines: list[str], *, strict: bool) -> configparser.ConfigParser:
        parser = configparser.ConfigParser(
            delimiters=["="], inline_comment_prefixes=["#", ";"], interpolation=None, strict=strict
        )
        try:
            parser.read_file(lines)
        except configparser.MissingSectionHeaderError as error:
            is_path_table = any(line.startswith("PATHS") for line in lines)
            advice = "Pass a path table as paths=." if is_path_table else "Is this a chip file?"
            raise InputError(
                f"{self.name}, line {error.lineno}: expected a [section]. {advice}"
            ) from None
        except configparser.ParsingError as error:
            number = error.errors[0][0]
            raise InputError(
                f"{self.name}, line {number}: expected key=value, not {lines[number - 1][:60]!r}."
            ) from None
        return parser

    def has(self, section: str) -> bool:
        return section.lower() in self._sections

    def section(self, section: str) -> dict[str, str]:
        return self._sections.get(section.lower(), {})

    def text(self, section: str, key: str) -> str | None:
        return self.section(section).get(key.lower()) or None

    def matching(self, section: str, key: str, pattern: str, expected: str) -> str | None:
        """The first group of `pattern`, which the whole value must fit."""
        text = self.text(section, key)
        if text is None:
            return None
        if found := re.fullmatch(pattern, text, re.ASCII | re.IGNORECASE):
            return found[1]
        raise InputError(f"{self.name}: [{section}] {key} must be {expected}, not {text[:60]!r}.")

    def count(self, section: str, key: str, prefix: str = "") -> int | None:
        digits = self.matching(section, key, prefix + r"(\d{1,18})", "a whole number")
        return None if digits is None else int(digits)

    def flag(self, section: str, key: str) -> bool | None:
        word = self.matching(section, key, "(0|1|true|false)", "0 or 1")
        return None if word is None else word.lower() in ("1", "true")

    def rate(self, section: str, key: str) -> float | None:
        pattern = r"(\d{1,9}(?:\.\d{1,9}|/[1-9]\d{0,8})?)"
        number = self.matching(section, key, pattern, "a number or a fraction a/b")
        return None if number is None else float(Fraction(number))

    def tile_flops(self, key: str) -> int | None:
        tile = self.matching("DtypeMKN", key, r"(\d{1,4}(?: *, *\d{1,4}){2})", "three sizes M,K,N")
        return None if tile is None else 2 * math.prod(map(int, tile.split(",")))


def read_chip_file(path: Path) -> Chip:
    """The chip that a file describes, as yet without paths."""
    ini = _Ini(path)
    if missing := [section for section in _REQUIRED_SECTIONS if not ini.has(section)]:
        raise InputError(f"{ini.name} has no [{missing[0]}] section. Is it a whole chip file?")
    name = ini.text("version", "SoC_version")
    if name is None:
        raise InputError(f"{ini.name} gives no SoC_version under [version].")
    if missing := [f"[{section}]" for section in _USUAL_SECTIONS if not ini.has(section)]:
        ini.warnings.append(f"{ini.name} has no {', '.join(missing)}. It may be cut off.")

    arch = ini.count("version", "NpuArch", prefix="(?:DAV_)?")
    ai_cores = ini.count("SoCInfo", "ai_core_cnt")
    cube_cores = ini.count("SoCInfo", "cube_core_cnt")
    cube_mhz = ini.count("AICoreSpec", "cube_freq")
    vector_rates = _rates(ini, "VectorCoreMemoryRates")
    return Chip(
        name=name,
        family=ini.text("version", "Short_SoC_version"),
        arch=arch,
        ai_cores=ai_cores,
        cube_cores=ai_cores if cube_cores is None else cube_cores,
        vector_cores=ini.count("SoCInfo", "vector_core_cnt"),
        aicpus=ini.count("SoCInfo", "ai_cpu_cnt"),
        cube_mhz=cube_mhz,
        vector_mhz=ini.count("VectorCoreSpec", "vec_freq") or cube_mhz,
        cube_version=ini.text("version", "AIC_version"),
        cube_target=ini.text("version", "CCEC_AIC_version"),
        vector_target=ini.text("version", "CCEC_AIV_version"),
        has_fixpipe=bool(ini.flag("AICoreSpec", "support_fixpipe")),
        has_split_cores=ini.text("SoCInfo", "cube_vector_combine") == "split",
        aicpu_syncs_by_software=ini.flag("CPUCache", "AICPUSyncBySW"),
        tscpu_syncs_by_software=ini.flag("CPUCache", "TSCPUSyncBySW"),
        vector_lanes=_vector_figure(ini, "vec_calc_size"),
        sizes=Sizes(
            gm=ini.count("SoCInfo", "memory_size"),
            l2=ini.count("SoCInfo", "l2_size"),
            ub=_vector_figure(ini, "ub_size"),
            **{field: ini.count("AICoreSpec", key) for field, key in _BUFFER_KEYS.items()},
        ),
        rates=_rates(ini, "AICoreMemoryRates"),
        vector_rates=None if vector_rates == Rates() else vector_rates,
        cube_flops=_cube_flops(ini, arch),
        registers=Registers(
            *(_vector_figure(ini, f"{kind}_reg_width") for kind in ("vector", "predicate", "wide"))
        ),
        file=ini.name,
        warnings=tuple(ini.warnings),
        _intrinsics=_intrinsics(ini),
    )


def _vector_figure(ini: _Ini, key: str) -> int | None:
    """Either section may hold it. Where they disagree, as for the 310B's UB, the first is right."""
    figure = ini.count("AICoreSpec", key)
    return ini.count("VectorCoreSpec", key) if figure is None else figure


def _rates(ini: _Ini, section: str) -> Rates:
    return Rates(**{field: ini.rate(section, key) for field, key in _RATE_KEYS.items()})


def _cube_flops(ini: _Ini, arch: int | None) -> CubeFlops:
    half = ini.tile_flops("Default")
    # Architecture 2201 has no row for float32, and `Default` overstates it four times.
    quartered = half // 4 if half and arch == 2201 else None
    return CubeFlops(
        fp16=half,
        bf16=half if ini.flag("SoCInfo", "support_bf16") else None,
        fp32=ini.tile_flops("DT_FLOAT") or quartered,
        hf32=quartered and 2 * quartered,
        int8=ini.tile_flops("DT_INT8"),
        fp8=ini.tile_flops("DT_FLOAT8_E4M3FN"),
        # Every file has this row, but the first 910 has no 4-bit matmul.
        int4=None if arch == 1001 else ini.tile_flops("DT_INT4"),
        fp4=ini.tile_flops("DT_FLOAT4_E2M1"),
    )


def _intrinsics(ini: _Ini) -> tuple[Intrinsic, ...]:
    variants: dict[tuple[str, CoreKind], list[str]] = {}
    for section, core in _INTRINSIC_SECTIONS.items():
        for row in filter(None, ini.section(section).values()):
            name, _, spellings = row.partition("|")
            # A name may have several rows.
            known = variants.setdefault((name.strip().removeprefix("Intrinsic_"), core), [])
            known += filter(None, (spelling.strip(' "') for spelling in spellings.split(",")))
    return tuple(
        intrinsic(name, core, dict.fromkeys(spellings))
        for (name, core), spellings in variants.items()
    )
