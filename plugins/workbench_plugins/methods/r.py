import workbench as wb


class R(wb.RMethod):
    """Your own R function of x and y, as in r("mine.R", function="fit").

    It is also given `folds`, `weights`, `family`, `validation` and `lambdas` if it names them;
    `lambdas=lambdas` asks for the lasso's default grid. It returns coefficients, a logical vector, a list of
    `support`, `scores`, `p_values`, `intervals` or `coef`, or a path to tune, such as `coef(glmnet(x, y))`.
    """

    name = "r"
