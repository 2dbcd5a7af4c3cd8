"""One look per method, the same in every chart."""

from collections.abc import Collection, Iterable, Sequence
from typing import Any

INK = "#1d2430"
GREY = "#69727f"
PALE = "#c3c9d1"
ACCENT = "#14507a"

# Okabe and Ito's colours without their yellow, then Paul Tol's. No set of fifteen colours suits every kind
# of colour-blindness, so shapes differ too, and lines are dashed from the eighth method on.
COLOURS = [
    *("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#332288"),
    *("#882255", "#999933", "#117733", "#ee3377", "#44aa99", "#aa4499", "#8c510a", "#6699cc"),
]
NEUTRALS = ["#1d2430", "#8a929e", "#555d69"]
SHAPES = [
    *("circle", "square", "triangle-up", "diamond", "triangle-down", "cross"),
    *("triangle-right", "triangle-left"),
]
DASHES = [[1, 0], [7, 2], [7, 2, 2, 2]]
SOLID_LINES = 7
NEUTRAL_DASH = [3, 3]


class Palette:
    """Colours, shapes and dashes by label. ``neutral`` labels, such as the oracle, are grey and dotted."""

    def __init__(self, labels: Sequence[str], neutral: Collection[str] = ()) -> None:
        self.labels = list(labels)
        self.colours: dict[str, str] = {}
        self.shapes: dict[str, str] = {}
        self.dashes: dict[str, list[int]] = {}
        for i, label in enumerate(label for label in labels if label not in neutral):
            self.colours[label] = COLOURS[i % len(COLOURS)]
            self.shapes[label] = SHAPES[i % len(SHAPES)]
            self.dashes[label] = DASHES[i // SOLID_LINES % len(DASHES)]
        for i, label in enumerate(label for label in labels if label in neutral):
            self.colours[label] = NEUTRALS[i % len(NEUTRALS)]
            self.shapes[label] = SHAPES[(i + 3) % len(SHAPES)]
            self.dashes[label] = NEUTRAL_DASH

    def among(self, present: Iterable[str]) -> list[str]:
        """These labels, once each and in the palette's order."""
        wanted = set(present)
        return [label for label in self.labels if label in wanted]

    def channels(
        self, present: Iterable[str], *names: str, field: str = "method", legend: bool = True
    ) -> dict[str, Any]:
        """Vega-Lite encodings of ``field``: colour, and any of "shape" and "strokeDash" that are named."""
        domain = self.among(present)
        encodings: dict[str, dict[str, Any]] = {}
        for name, looks in (("color", self.colours), ("shape", self.shapes)):
            scale = {"domain": domain, "range": [looks[label] for label in domain]}
            key = {"title": None} if legend else None
            encodings[name] = {"field": field, "type": "nominal", "scale": scale, "legend": key}
        # Dashes have no scale, or they would join the legend and fray the outlines of its symbols.
        dashed = [
            {"test": {"field": field, "equal": label}, "value": self.dashes[label]}
            for label in domain
            if self.dashes[label] != DASHES[0]
        ]
        encodings["strokeDash"] = {"value": DASHES[0]} | ({"condition": dashed} if dashed else {})
        return {name: encodings[name] for name in ("color", *names)}
