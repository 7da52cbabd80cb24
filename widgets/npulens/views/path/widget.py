"""What a view that shows the verdict and the critical path can read back."""

import polars as pl

from npulens.replay.steps import replay_of
from npulens.views.core.profile_view import ProfileView


class ShowsPath(ProfileView):
    @property
    def verdict(self) -> str:
        """The header's sentence: what limits the picked step, or all steps."""
        replay = replay_of(self._source.profile)
        sentences: list[str] = self._of_picked_step(replay.verdicts)["sentence"].to_list()
        return sentences[0] if len(sentences) == 1 else replay.verdict.sentence

    @property
    def critical_path(self) -> pl.DataFrame:
        """The rows of `nl.critical_path` for the picked step, or for all steps."""
        return self._of_picked_step(replay_of(self._source.profile).path)

    def _of_picked_step(self, rows: pl.DataFrame) -> pl.DataFrame:
        if self._scope and self._scope["isStep"]:
            picked = self.profile.steps.filter(start_ns=self._scope["startNs"]).head(1)
            own = rows.filter(pl.col("step").is_in(picked["step"].implode()))
            if own.height:
                return own
        return rows.clone()
