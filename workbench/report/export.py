"""A page's tables and charts as files."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from workbench.contracts.errors import UsageError, suggest
from workbench.report.chart import FORMATS as CHART_FORMATS
from workbench.report.chart import Chart
from workbench.report.files import write_text
from workbench.report.page import Page
from workbench.report.table import Table
from workbench.report.text import slug

FORMATS = (*CHART_FORMATS, "csv", "tex")


def named_exhibits(page: Page) -> Iterator[tuple[str, Table | Chart]]:
    """File names without endings: the title, then any panels that the title does not already name."""
    seen: Counter[tuple[str, type]] = Counter()
    for within, exhibit in page.exhibits():
        title = slug(exhibit.title)
        name = "--".join(
            [title, *(slug(panel) for panel in within if f"-{slug(panel)}-" not in f"-{title}-")]
        )
        seen[name, type(exhibit)] += 1
        times = seen[name, type(exhibit)]
        yield name if times == 1 else f"{name}--{times}", exhibit


def export(page: Page, folder: str | Path, formats: Sequence[str], match: str = "") -> Iterator[Path]:
    """Write each table and chart whose file name contains ``match``, in those formats that suit it."""
    for ending in formats:
        if ending not in FORMATS:
            raise UsageError(f"unknown format {ending!r}. {suggest(ending, FORMATS)}")
    files = [
        (Path(folder) / f"{name}.{ending}", exhibit)
        for name, exhibit in named_exhibits(page)
        for ending in dict.fromkeys(formats)
        if (ending in CHART_FORMATS) == isinstance(exhibit, Chart)
    ]
    wanted = [(path, exhibit) for path, exhibit in files if not match or slug(match) in slug(path.stem, None)]
    if not wanted:
        titles = dict.fromkeys(slug(exhibit.title) for _, exhibit in files)
        raise UsageError(f"no table or chart matches {match!r}. {suggest(match, titles)}")
    for path, exhibit in wanted:
        if isinstance(exhibit, Chart):
            yield exhibit.save(path)
        else:
            yield write_text(path, exhibit.to_csv() if path.suffix == ".csv" else exhibit.to_latex())
