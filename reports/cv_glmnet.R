# The lasso by glmnet, cross-validated on the workbench's folds. glmnet_race.toml runs it.
library(glmnet)

fit <- function(x, y, folds, weights, family) {
  model <- cv.glmnet(x, y, foldid = folds, weights = weights, family = family)
  coef(model, s = "lambda.min")
}
