"""What every public function accepts in place of a profile."""

import os
from typing import TypeAlias

from npulens.errors import InputError
from npulens.model.profile import Profile
from npulens.readers.load import load
from npulens.recorder.run import Run

ProfileLike: TypeAlias = Profile | Run | str | os.PathLike[str]


def as_profile(profile: ProfileLike) -> Profile:
    if isinstance(profile, Profile):
        return profile
    if isinstance(profile, Run):
        return profile.profile
    if isinstance(profile, str | os.PathLike):
        return load(profile)
    raise InputError(
        f"Give one profile, recording or path, not a {type(profile).__name__}. "
        "A job has ranks[0], and a view has .profile."
    )
