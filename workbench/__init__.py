"""Compare variable-selection methods. The public names are listed in ``__init__.pyi``.

They load on first use, so that ``workbench --help`` does not wait for numpy, numba or polars.
"""

import lazy_loader

from workbench.contracts.host import host as _host

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

_host.family = lambda spec: __getattr__("family")(spec)
_host.selection_path = lambda *arguments: __getattr__("selection_path")(*arguments)
