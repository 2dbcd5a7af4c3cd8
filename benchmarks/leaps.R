# Seconds per call for the best subset of each size, then their residual sums of squares.
# Usage: Rscript leaps.R FILE...
# Each file is a CSV whose last column is y.
library(leaps)
options(digits = 15)

now <- function() sum(proc.time()[1:2])
for (file in commandArgs(trailingOnly = TRUE)) {
  table <- as.matrix(read.csv(file, header = FALSE))
  p <- ncol(table) - 1
  X <- table[, 1:p]
  y <- table[, p + 1]
  calls <- 0
  start <- now()
  while ((spent <- now() - start) < 0.2) {
    fit <- regsubsets(X, y, nvmax = p)
    calls <- calls + 1
  }
  cat(spent / calls, fit$ress[-1, 1], "\n")
}
