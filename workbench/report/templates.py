"""The Jinja templates, and the assets that a page carries inside it."""

import base64
import pickle
import zlib
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path

import jinja2
import msgspec
import platformdirs

from workbench.report.cells import Padding
from workbench.report.place import Place
from workbench.report.text import LATEX_ESCAPES
from workbench.system.terminal import say

ASSETS = Path(__file__).parent / "assets"
NO_CHARTS = (
    "This page has no charts: their library could not be bundled when varsel-workbench was installed, as "
    "happens under ulimit -v. Install it without that limit, or from a wheel, and write the page again."
)


def _cache_folder() -> Path:
    return platformdirs.user_cache_path("varsel-workbench")


class _CompiledTemplates(jinja2.FileSystemBytecodeCache):
    """Kept on disk where that is possible. Jinja compiles a template again once it has changed."""

    def load_bytecode(self, bucket: jinja2.bccache.Bucket) -> None:
        with suppress(OSError, EOFError, pickle.UnpicklingError):
            super().load_bytecode(bucket)

    def dump_bytecode(self, bucket: jinja2.bccache.Bucket) -> None:
        with suppress(OSError):
            Path(self.directory).mkdir(parents=True, exist_ok=True)
            super().dump_bytecode(bucket)


@cache
def environment() -> jinja2.Environment:
    releases = f"{version('varsel-workbench')}-{version('jinja2')}"
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(ASSETS),
        bytecode_cache=_CompiledTemplates(str(_cache_folder() / "templates"), f"{releases}-%s"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.globals["latex_escapes"] = LATEX_ESCAPES
    templates.filters |= {"ch": _ch, "pack": pack, "kind": lambda block: type(block).__name__}
    return templates


def _ch(padding: Padding, with_error: bool) -> str:
    """A padding's width in digits. A point is half as wide, and errors are in smaller type."""
    value, error = (len(text) - 0.45 * len(text.replace("0", "")) for text in padding)
    return f"{value + 0.86 * error * with_error:.1f}"


def pack(payload: object) -> str:
    """Deflated JSON in base 64. It keeps a large page small, and no text in it can end its element."""
    return base64.b64encode(zlib.compress(msgspec.json.encode(payload))).decode()


def section_html(blocks: Sequence[object], place: Place) -> str:
    return environment().get_template("section.html").render(blocks=blocks, place=place, specs={})


def fragment(blocks: Sequence[object]) -> str:
    """Text and tables as HTML for a notebook, which runs no script."""
    return environment().get_template("fragment.html").render(blocks=blocks, place=Place())


@cache
def vega_bundle() -> str:
    """Vega, Vega-Lite and Vega-Embed as one script. Empty if hatch_build.py could not make it."""
    try:
        return (ASSETS / "vega.js").read_text(encoding="utf-8")
    except FileNotFoundError:
        say(NO_CHARTS)
        return ""
