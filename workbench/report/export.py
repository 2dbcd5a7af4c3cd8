"""A page's tables and charts as files."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path

from workbench.errors import UsageError, suggest
from workbench.report.figure import FORMATS as CHART_FORMATS
from workbench.report.figure import Figure, save
from workbench.report.files import write_text
from workbench.report.page import Page
from workbench.report.table import FormattedTable
from workbench.report.text import slug

FORMATS = (*CHART_FORMATS, "csv", "tex")


def file_names(page: Page) -> Iterator[tuple[str, FormattedTable | Figure]]:
    """Distinct names without endings, each with a table or chart that says inside what it shows."""
    seen: Counter[tuple[str, type]] = Counter()
    for place, bare in chain.from_iterable(section.tables_and_figures() for section in page.sections):
        name, item = place.file(bare.title), bare.at(place)
        seen[name, type(item)] += 1
        times = seen[name, type(item)]
        yield name if times == 1 else f"{name}--{times}", item


def export(page: Page, folder: str | Path, formats: Sequence[str], match: str = "") -> Iterator[Path]:
    """Write each table and chart whose file name contains ``match``, in those formats that suit it."""
    for ending in formats:
        if ending not in FORMATS:
            raise UsageError(f"unknown format {ending!r}. {suggest(ending, FORMATS)}")
    files = [
        (Path(folder) / f"{name}.{ending}", item)
        for name, item in file_names(page)
        for ending in dict.fromkeys(formats)
        if (ending in CHART_FORMATS) == isinstance(item, Figure)
    ]
    wanted = [
        (path, item)
        for path, item in files
        if not match or any(slug(match) in slug(name, None) for name in (path.stem, item.title))
    ]
    if not wanted:
        titles = dict.fromkeys(slug(item.title) for _, item in files)
        raise UsageError(f"no table or chart matches {match!r}. {suggest(match, titles)}")
    undrawn = []
    for path, item in wanted:
        if isinstance(item, FormattedTable):
            yield write_text(path, item.noted_csv() if path.suffix == ".csv" else item.to_latex())
            continue
        try:
            yield save(item, path)
        except UsageError:
            raise
        except ValueError as error:
            # A plugin's chart that Vega rejects must not cost the user the other files.
            undrawn.append(f"{path.name} ({' '.join(str(error).splitlines()[:2])})")
    if undrawn:
        raise UsageError(f"the other files were written, but these could not be drawn: {'; '.join(undrawn)}")
