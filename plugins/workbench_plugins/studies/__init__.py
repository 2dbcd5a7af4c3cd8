"""Bundled studies: every TOML file in this folder."""

from pathlib import Path

import workbench as wb


@wb.hookimpl
def workbench_studies() -> list[Path]:
    return sorted(Path(__file__).parent.glob("*.toml"))
