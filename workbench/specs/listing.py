"""What is installed, as plain values for ``workbench plugins``."""

import tomllib
from pathlib import Path
from typing import Any

from workbench.errors import UsageError
from workbench.registry.catalog import catalog
from workbench.registry.discovery import HOOKS, Offer
from workbench.registry.kinds import REQUIRED, Parameter, fitting_parameters, parameters_of
from workbench.specs import describing, values


def listing(name: str | None = None) -> dict[str, list[dict[str, Any]]]:
    """Every component and every fault; or those of one component, plugin or package."""
    known = catalog()
    offers, faults = list(known.offers.values()), known.faults
    if name is not None:
        plugins = known.plugins_named(name)
        offers = known.named(name) or [offer for offer in offers if offer.plugin in plugins]
        faults = known.faults_about(name)
        if not offers and not faults:
            raise UsageError(known.why_missing(None, name))
    kinds = list(HOOKS.values())
    return {
        "components": [
            _component(offer) for offer in sorted(offers, key=lambda offer: kinds.index(offer.kind))
        ],
        "faults": [
            {"plugin": plugin.name, "package": plugin.package, "version": plugin.version, **fault._asdict()}
            for plugin, fault in faults
        ],
    }


def _component(offer: Offer) -> dict[str, Any]:
    entry = {
        "kind": offer.kind,
        "name": offer.name,
        "package": offer.plugin.package,
        "version": offer.plugin.version,
    }
    if offer.kind == "study":
        return entry | _study(offer.item)
    cls = offer.item
    entry |= {"summary": describing.summary(cls), "help": describing.documentation(cls)}
    details: dict[str, Any] = {"parameters": [_parameter(each) for each in parameters_of(cls).values()]}
    if offer.kind == "penalty":
        details["method_parameters"] = [_parameter(each) for each in fitting_parameters(cls).values()]
    # An attribute that depends on the parameters is a property, so the class has no value to list.
    for name in ("needs", "better", "families"):
        if isinstance(value := getattr(cls, name, None), str | set | frozenset | tuple) and value:
            details[name] = value if isinstance(value, str) else sorted(value)
    return entry | details


def _parameter(parameter: Parameter) -> dict[str, Any]:
    required = parameter.default is REQUIRED
    return {
        "name": parameter.name,
        "required": required,
        "default": None if required else describing.spec_text(parameter.default),
        "accepts": values.describe(parameter.annotation),
    }


def _study(path: Path) -> dict[str, Any]:
    try:
        study = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        study = {"title": f"cannot be read: {error}"}
    title = str(study.get("title", ""))
    return {"summary": title, "help": f"{title}\n\n{study.get('description', '')}".strip(), "parameters": []}
