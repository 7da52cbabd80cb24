"""What the memory panel asks."""

from npulens.views.core.profile_data import ProfileData, derived
from npulens.views.core.session import Session, question
from npulens.views.memory.records import DeviceMemory, memory_records


@question(recorded=True)
def memory(session: Session) -> list[DeviceMemory]:
    return _records(session.data)


@derived
def _records(data: ProfileData) -> list[DeviceMemory]:
    return memory_records(data.profile)
