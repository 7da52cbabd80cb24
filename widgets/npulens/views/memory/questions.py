"""What the memory panel asks."""

from typing import Annotated, TypeAlias

from npulens.views.core.profile_data import ProfileData, derived
from npulens.views.core.questions import TypeScript
from npulens.views.core.session import Session, question
from npulens.views.memory.records import memory_records

DeviceMemory: TypeAlias = Annotated[dict[str, object], TypeScript("memory/usage", "DeviceMemory")]


@question(recorded=True)
def memory(session: Session) -> list[DeviceMemory]:
    return _records(session.data)


@derived
def _records(data: ProfileData) -> list[DeviceMemory]:
    return memory_records(data.profile)
