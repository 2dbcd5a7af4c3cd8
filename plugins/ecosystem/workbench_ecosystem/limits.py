from collections.abc import Collection

import workbench as wb


def beyond(library: str, data: wb.Data, families: Collection[str], *, weights: bool) -> str | None:
    """Why a library with these families, and no penalty weights, cannot take the data."""
    if data.family.name not in families:
        return f"{library} has no {data.family.name} family"
    if data.weights is not None and not weights:
        return f"{library} cannot weight the rows of a {data.family.name} outcome"
    if data.penalty_weights is not None:
        return f"{library} cannot honour kept or weighted columns"
    return None
