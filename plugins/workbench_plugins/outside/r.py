import workbench as wb


class R(wb.RMethod):
    """Your own R function of x and y, as in r("mine.R", function="fit").

    It is also given `folds`, `weights` and `family` if it names them. It returns coefficients, a logical
    vector, or a list of any of `support`, `scores`, `p_values`, `intervals` and `coef`.
    """

    name = "r"
