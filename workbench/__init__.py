"""Compare variable-selection methods. The public names are listed in ``__init__.pyi``.

They load on first use, so that ``workbench --help`` does not wait for numpy, numba or polars.
"""

import lazy_loader

from workbench.contracts.host import host as _host

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def _family(spec):
    from workbench.api.single import family

    return family(spec)


def _default_method():
    from workbench.api.single import resolved_method

    return resolved_method()


def _default_metrics(family, truth):
    from workbench.registry.catalog import default_metrics

    return default_metrics(family, truth)


def _noise(data):
    from workbench.contracts.loss import Loss
    from workbench.registry.catalog import available

    return next(cls for cls in available("family").values() if cls.noise is not Loss.noise)().noise(data)


def _settled_family(data):
    from workbench.fitting.pilot import pilot_family

    return pilot_family(data)


def _selection_path(selection, data, rng, grid):
    from workbench.api.selections import selection_path

    return selection_path(selection, data, rng, grid)


_host.family, _host.noise, _host.selection_path = _family, _noise, _selection_path
_host.default_method, _host.default_metrics = _default_method, _default_metrics
_host.settled_family = _settled_family
