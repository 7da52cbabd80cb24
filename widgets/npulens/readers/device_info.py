"""`device_N/info.json.N`, among a capture's raw files: what the driver says of the chip."""

from dataclasses import replace
from pathlib import Path

import msgspec

from npulens.model.profile import Capture
from npulens.readers.settings import read_json

# By `platform_version`, in the words that a database uses.
_FAMILIES = {1: "Ascend910A", 4: "Ascend310P", 5: "Ascend910B", 7: "Ascend310B", 15: "Ascend950"}


class _Device(msgspec.Struct):
    ai_core_num: int = 0
    aic_frequency: str | int = ""


class _Info(msgspec.Struct):
    platform_version: int = 0
    devices: list[_Device] = msgspec.field(default_factory=list, name="DeviceInfo")


def with_device_info(capture: Capture, path: Path) -> Capture:
    info = read_json(path, _Info)
    clocks = [str(device.aic_frequency) for device in info.devices]
    return replace(
        capture,
        device_name=capture.device_name or _FAMILIES.get(info.platform_version),
        ai_cores=max((device.ai_core_num for device in info.devices), default=0) or None,
        rated_mhz=max((int(mhz) for mhz in clocks if mhz.isdecimal()), default=0) or None,
    )
