"""A colour, shape and dash for each method, the same in every chart."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import altair as alt

INK = "#1d2430"
GREY = "#69727f"
PALE = "#c3c9d1"
ACCENT = "#14507a"
WARNING = "#b8480f"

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
SOLID = [1, 0]
DASHES = [SOLID, [7, 2], [7, 2, 2, 2]]
PRINT_DASHES = [SOLID, [5, 2], [5, 1, 1, 1], [1, 1], [10, 2], [4, 1, 1, 1, 1, 1], [9, 2, 3, 2]]
SOLID_LINES = 7
NEUTRAL_DASH = [3, 3]


class Palette:
    """Colours, shapes and dashes by label, as Altair encodings. ``results.palette`` is a report's own.

    Args:
        labels: in the order of the legend.
        neutral: those of them to draw grey and dotted, as references and baselines are.

    Example:
        >>> frame = results.estimates("rpe")
        >>> alt.Chart(frame).mark_point().encode(results.palette.color(frame["method"]), x="value:Q")
    """

    def __init__(self, labels: Sequence[str], neutral: Collection[str] = ()) -> None:
        self.labels = list(labels)
        self.colours: dict[str, str] = {}
        self.shapes: dict[str, str] = {}
        self.dashes: dict[str, list[int]] = {}
        for i, label in enumerate(label for label in labels if label not in neutral):
            self.colours[label] = COLOURS[i % len(COLOURS)]
            self.shapes[label] = SHAPES[i % len(SHAPES)]
            self.dashes[label] = DASHES[i // SOLID_LINES % len(DASHES)]
        taken = len(self.shapes)
        for i, label in enumerate(label for label in labels if label in neutral):
            self.colours[label] = NEUTRALS[i % len(NEUTRALS)]
            self.shapes[label] = SHAPES[(taken + i) % len(SHAPES)]
            self.dashes[label] = NEUTRAL_DASH

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Palette) and vars(self) == vars(other)

    def __hash__(self) -> int:
        return hash(tuple(self.labels))

    def restyled(self, names: Mapping[str, str], *, dashed: bool = False) -> Palette:
        """A palette of other names, each in the style of the label that it stands for.

        Args:
            names: from each new name to a label of this palette.
            dashed: give every line its own dashes, so that lines can be told apart in grey.

        Example:
            >>> results.palette.restyled({"Lasso": "lasso", "SCAD": "scad"})
        """
        palette = Palette(list(names))
        for i, (name, label) in enumerate(names.items()):
            palette.colours[name], palette.shapes[name] = self.colours[label], self.shapes[label]
            own = dashed and self.dashes[label] != NEUTRAL_DASH
            palette.dashes[name] = PRINT_DASHES[i % len(PRINT_DASHES)] if own else self.dashes[label]
        return palette

    def among(self, present: Iterable[str]) -> list[str]:
        """These labels, once each and in the palette's order."""
        wanted = set(present)
        return [label for label in self.labels if label in wanted]

    def color(self, present: Iterable[str], *, field: str = "method", legend: bool = True) -> alt.Color:
        """The colour encoding of ``field``, for the labels that are ``present``, with or without a legend."""
        import altair as alt

        return alt.Color(f"{field}:N", **self._scale_and_legend(present, self.colours, legend))

    def shape(self, present: Iterable[str], *, field: str = "method", legend: bool = True) -> alt.Shape:
        """The shape encoding for points. The arguments are those of ``color``."""
        import altair as alt

        return alt.Shape(f"{field}:N", **self._scale_and_legend(present, self.shapes, legend))

    def dash(self, present: Iterable[str], *, field: str = "method") -> Any:
        """A value for the ``strokeDash`` of lines. The arguments are those of ``color``."""
        import altair as alt

        # Conditions, because a scale would add the dashes to the outlines of the legend's symbols.
        cases: Any = alt
        for label in self.among(present):
            if self.dashes[label] != SOLID:
                matches = alt.FieldEqualPredicate(field=field, equal=label)
                cases = cases.when(matches).then(alt.value(self.dashes[label]))
        return alt.value(SOLID) if cases is alt else cases.otherwise(alt.value(SOLID))

    def band_opacity(self, present: Iterable[str]) -> float:
        """For interval bands: lower the more labels are ``present`` to overlap."""
        return round(min(0.18, 0.5 / max(1, len(self.among(present)))), 3)

    def _scale_and_legend(
        self, present: Iterable[str], styles: dict[str, str], legend: bool
    ) -> dict[str, Any]:
        import altair as alt

        domain = self.among(present)
        scale = alt.Scale(domain=domain, range=[styles[label] for label in domain])
        return {"scale": scale, "legend": alt.Legend(title=None) if legend else None}
