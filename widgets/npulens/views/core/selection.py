"""The slices that the browser's selection stands for."""

import polars as pl

from npulens.views.core.profile_data import ProfileData


def selected_rows(data: ProfileData, selected: object) -> pl.DataFrame:
    """`selected` is a `Selection` of js/core/store.ts, or None."""
    slices = data.profile.slices
    match selected:
        case {"kind": "slice", "id": int(slice_id)}:
            return slices[[slice_id]]
        case {"kind": "slices", "ids": list(ids)} if ids:
            return slices[ids]
        case {"kind": "match", "index": int(index)}:
            ids_of_site: pl.Series = data.all_matches["slices"][index]
            return slices[ids_of_site]
        case {"kind": "range", "startNs": start_ns, "endNs": end_ns}:
            return slices.filter(pl.col("start_ns").is_between(start_ns, end_ns, closed="left"))
        case _:
            return slices.clear()
