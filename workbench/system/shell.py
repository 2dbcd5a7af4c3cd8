"""Commands to print, quoted for the user's shell."""

import re
import shlex
import sys
from collections.abc import Iterable


def command_line(words: Iterable[str]) -> str:
    return " ".join(map(for_cmd if sys.platform == "win32" else shlex.quote, words))


def for_cmd(word: str) -> str:
    """One word for cmd.exe. PowerShell reads it the same, unless it has a quote, %, $ or a backtick."""
    if re.fullmatch(r"[\w./:=\\-]+", word):
        return word

    def quoted(text: str) -> str:
        # Backslashes are doubled where they come before a quote.
        escaped = re.sub(r'(\\+)(?="|\Z)', r"\1\1", text).replace('"', '""')
        return f'"{escaped}"'

    # With its sign outside the quotes, a name includes them, and so is not that of any variable.
    parts = filter(None, re.split(r"([%$])", word))
    return "".join(part if part in "%$" else quoted(part) for part in parts) or '""'
