"""Styled output, in which only the styles are escape sequences."""

from collections.abc import Iterable
from typing import Any

from rich.console import Console
from rich.segment import Segment

from workbench.system.terminal import Output, printable


class PlainTextConsole(Console):
    """Reads no markup, emoji codes or control characters in the text that it is given."""

    def __init__(self, stream: Any) -> None:
        file: Any = Output(stream, convert=str)
        super().__init__(file=file, force_jupyter=False, markup=False, emoji=False, highlight=False)

    def render(self, renderable: Any, options: Any = None) -> Iterable[Segment]:
        for segment in super().render(renderable, options):
            yield segment if segment.control else segment._replace(text=printable(segment.text))
