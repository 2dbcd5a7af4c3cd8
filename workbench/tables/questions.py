"""Where a file can be read in two ways, reading goes on with either, and then stops with every question."""

from collections.abc import Iterator
from contextlib import contextmanager

from workbench.errors import UsageError

MOST_SHOWN = 50


@contextmanager
def gathered() -> Iterator[list[str]]:
    """A list to add questions to. They are raised as one error, with any error that ends the block."""
    questions: list[str] = []
    try:
        yield questions
    except UsageError as error:
        if not questions:
            raise
        questions.append(str(error))
    questions = list(dict.fromkeys(questions))
    if len(questions) == 1:
        raise UsageError(questions[0])
    if questions:
        first = f", of which these are the first {MOST_SHOWN}" if len(questions) > MOST_SHOWN else ""
        lines = (f"{number}. {text}" for number, text in enumerate(questions[:MOST_SHOWN], 1))
        raise UsageError("\n".join([f"{len(questions):,} things need settling{first}:", *lines]))
