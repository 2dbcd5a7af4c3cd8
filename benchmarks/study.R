# The loop that a user of R writes by hand: Rscript study.R REPLICATIONS
suppressMessages({
  library(glmnet)
  library(ncvreg)
})
reps <- as.integer(commandArgs(trailingOnly = TRUE)[1])
n <- 60
beta <- c(3, 1.5, 0, 0, 2, 0, 0, 0)
sigma <- 3
covariance <- 0.5^abs(outer(1:8, 1:8, "-"))
root <- chol(covariance)
set.seed(1)
errors <- replicate(reps, {
  X <- matrix(rnorm(n * 8), n) %*% root
  y <- drop(X %*% beta) + sigma * rnorm(n)
  folds <- sample(rep(1:10, length.out = n))
  convex <- lapply(c(1, 0, 0.5), function(a) coef(cv.glmnet(X, y, alpha = a, foldid = folds), s = "lambda.min"))
  concave <- lapply(c("SCAD", "MCP"), function(name) coef(cv.ncvreg(X, y, penalty = name, fold = folds)))
  sapply(c(convex, concave), function(b) sum((root %*% (b[-1] - beta))^2) / sigma^2)
})
print(rowMeans(errors))
