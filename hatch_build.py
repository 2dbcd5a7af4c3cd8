"""Bundles Vega, Vega-Lite and Vega-Embed as one script, which every page carries.

It is done at build time, because vl-convert cannot start where a cluster limits the address space.
"""

import subprocess
import sys
from pathlib import Path

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

BUNDLE = "workbench/report/assets/vega.js"
SNIPPET = "window.vegaEmbed = vegaEmbed;"
PROGRAM = (
    "import sys, vl_convert; sys.stdout.buffer.write(vl_convert.javascript_bundle(sys.argv[1]).encode())"
)


class BundleVega(BuildHookInterface):
    def initialize(self, version: str, build_data: dict) -> None:
        # In a process of its own, which such a limit kills.
        bundling = subprocess.run([sys.executable, "-c", PROGRAM, SNIPPET], capture_output=True, check=False)
        if bundling.returncode:
            self.app.display_warning(
                f"Vega was not bundled: {bundling.stderr[:300].decode(errors='replace')}"
            )
        else:
            Path(self.root, BUNDLE).write_bytes(bundling.stdout)
        build_data["artifacts"].append(BUNDLE)
