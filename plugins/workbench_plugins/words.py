"""What families and their deviances are called inside a sentence."""

import workbench as wb

EPONYMS = frozenset({"cox", "huber", "poisson"})


def family_in_words(family: wb.Loss) -> str:
    return family.name.capitalize() if family.name in EPONYMS else family.name.replace("_", " ")


def deviance_in_words(family: wb.Loss) -> str:
    if isinstance(family, wb.ScaledLoss):
        return f"{family_in_words(family.written)} loss"
    return "MSE" if family.is_least_squares else f"{family_in_words(family)} deviance"
