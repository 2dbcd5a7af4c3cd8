"""The methods and metrics of a study that names none."""

from collections.abc import Sequence

from workbench.study.plan.scenarios import Prospect

METHODS = ("lasso", "adaptive_lasso", "elastic_net", "ridge", "scad", "mcp")
SELECTION = ("sensitivity", "specificity", "fdr", "exact_support")
PREDICTION = {
    "gaussian": ("test_mse",),
    "binomial": ("deviance", "misclassification", "auc", "brier"),
}


def methods(prospects: Sequence[Prospect]) -> list[str]:
    names = list(METHODS)
    if any(prospect.info.p > prospect.info.n for prospect in prospects):
        names.append("sis")
    if any(prospect.has("truth") for prospect in prospects):
        names.append("oracle")
    return names


def baselines(prospects: Sequence[Prospect]) -> list[str]:
    """What the methods have to beat on real data. They are added to any choice of methods."""
    real = [prospect for prospect in prospects if not prospect.has("truth")]
    return [*(["mean_only"] if real else []), *(["kept_only"] if any(p.keeps_columns for p in real) else [])]


def metrics(prospects: Sequence[Prospect]) -> list[str]:
    """Candidates, the headline first. Those that apply to no scenario are dropped afterwards."""
    names: list[str] = []
    for prospect in prospects:
        if prospect.info.family == "gaussian" and prospect.knows_error:
            names.append("rpe")
        elif prospect.info.family == "binomial" and not prospect.has("truth"):
            # Among a table's few test rows, one confident mistake would dominate the deviance.
            names.extend(("brier", "misclassification", "auc", "deviance"))
        else:
            names.extend(PREDICTION.get(prospect.info.family, ("deviance",)))
    return list(dict.fromkeys([*names, *SELECTION, "model_size", "seconds"]))
