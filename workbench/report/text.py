"""Numbers and lists as words, and users' text made safe for CSV and LaTeX."""

import math
import re
import unicodedata
from collections.abc import Sequence

import polars as pl

FAILED = "†"
"""Marks a method that missed some replications."""
MISSING = "–"
MINUS = "−"
FORMULA_START = r"^(\s*[=+\-@]|[\t\r])"


def number(value: float | None, decimals: int | None = None) -> str:
    """With this many decimals, or else three significant digits. Very large and small values get a power."""
    if value is None or not math.isfinite(value):
        return MISSING
    if value and (abs(value) >= 1e7 or (abs(value) < 1e-4 if decimals is None else decimals > 6)):
        text = re.sub(r"e\+?(-?)0*", r"e\1", f"{value:.2e}")
    elif decimals is None:
        text = f"{value:.0f}" if abs(value) >= 100 or value == round(value) else f"{value:#.3g}".rstrip(".")
    else:
        text = f"{value:z.{decimals}f}" if decimals <= 6 else "0"
    return text.replace("-", MINUS)


def decimals_for(se: float | None) -> int | None:
    """The decimals that show two digits of a standard error. None if there is no error."""
    if not se or not math.isfinite(se):
        return None
    return max(0, 1 - int(f"{se:.1e}".partition("e")[2]))


def estimate(value: float | None, se: float | None) -> str:
    """With the decimals that its own error supports."""
    return number(value, decimals_for(se))


def error(se: float | None, decimals: int | None) -> str:
    """A standard error. One that would round to 0 gets enough decimals to show a digit."""
    if not se:
        return "" if se is None else "0"
    if decimals is not None and round(se, decimals) == 0:
        decimals = -math.floor(math.log10(se))
    return number(se, decimals)


def interval(low: float | None, high: float | None, decimals: int | None = None) -> str:
    if low is None or high is None:
        return MISSING
    return f"{number(low, decimals)} to {number(high, decimals)}"


def p_value(p: float | None) -> str:
    if p is None:
        return MISSING
    return "<0.001" if p < 0.001 else f"{p:.3f}" if p < 0.1 else f"{p:.2f}"


def capitalised(words: str) -> str:
    return words[:1].upper() + words[1:]


def count(how_many: int, noun: str, plural: str | None = None) -> str:
    return f"{how_many:,} {noun if how_many == 1 else plural or noun + 's'}"


def listing(names: Sequence[str], most: int = 4) -> str:
    """Join as "a, b and c", or "a, b, c and 5 more". A name that looks like a list is put in quotes."""
    names = [f"“{name}”" if ", " in name.split("(")[0] else name for name in names]
    shown = list(names) if len(names) <= most else [*names[: most - 1], f"{len(names) - most + 1} more"]
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def slug(text: str, longest: int | None = 50) -> str:
    """For anchors and file names."""
    return re.sub(r"[\W_]+", "-", text.lower()).strip("-")[:longest].rstrip("-") or "untitled"


def csv_text(frame: pl.DataFrame) -> str:
    """CSV in which no text can start a spreadsheet formula: such text gets an apostrophe in front."""
    texts = pl.col(pl.String, pl.Enum, pl.Categorical).cast(pl.String).str.replace(FORMULA_START, "'$1")
    header = pl.DataFrame([frame.columns], orient="row").select(texts)
    return header.write_csv(include_header=False) + frame.with_columns(texts).write_csv(include_header=False)


_GREEK = {
    chr(code): unicodedata.name(chr(code)).split()[-1].lower().replace("lamda", "lambda")
    for code in range(ord("α"), ord("ω") + 1)
    if chr(code) not in "ος"
}
_MATHS = {"<": "<", ">": ">", "|": "|", MINUS: "-", "≤": r"\le", "≥": r"\ge", "≈": r"\approx", "×": r"\times"}
_MATHS |= {"±": r"\pm", "∞": r"\infty", "†": r"\dagger", "‡": r"\ddagger", "²": "^2", "→": r"\to"}
_MATHS |= {"…": r"\ldots", "·": r"\cdot", "§": r"\mathsection"}
_MATHS |= {letter: f"\\{name}" for letter, name in _GREEK.items()}
_MATHS |= {letter.upper(): f"\\{_GREEK[letter].title()}" for letter in "γδθλξπσφψω"}
LATEX_ESCAPES = str.maketrans(
    {special: f"\\{special}" for special in "&%$#_{}"}
    | {sign: f"${command}$" for sign, command in _MATHS.items()}
    # After the \\ that ends a row, a bare [ or * would be read as its argument.
    | {"[": "{[}", "]": "{]}", "*": "{*}", "`": r"\`{}", '"': r'\texttt{"}', MISSING: "--"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {chr(code): " " for code in (*range(32), 127)}
)


def latex_text(text: str) -> str:
    return re.sub("-(?=-)", "-\0", text.replace("\0", " ")).translate(LATEX_ESCAPES | {0: "{}"})
