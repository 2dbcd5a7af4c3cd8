# Seconds per call, then a number for each column of X: whether step selects it, or susie's inclusion probability.
# Usage: Rscript competitors.R FILE METHOD FAMILY
# FILE is a CSV with the columns of X, then y, then status.
arguments <- commandArgs(trailingOnly = TRUE)
table <- read.csv(arguments[1], header = FALSE)
method <- arguments[2]
family <- arguments[3]
p <- ncol(table) - 2
names(table) <- c(paste0("x", 1:p), "y", "status")
columns <- names(table)[1:p]
if (family == "cox") library(survival)
if (method == "susie") {
  library(susieR)
  X <- as.matrix(table[columns])
}

run <- function() {
  if (method == "susie") return(susie(X, table$y)$pip)
  outcome <- if (family == "cox") "Surv(y, status)" else "y"
  full <- reformulate(columns, outcome)
  start <- if (method == "backward") full else reformulate("1", outcome)
  fit <- switch(family,
    gaussian = lm(start, table),
    cox = coxph(start, table),
    glm(start, family, table)
  )
  direction <- if (method == "backward") "backward" else "both"
  k <- if (method == "stepwise(criterion=bic)") log(nobs(fit)) else 2
  as.numeric(columns %in% names(coef(step(fit, full, direction = direction, k = k, trace = 0))))
}

now <- function() sum(proc.time()[1:2])
# The first call of a quick job mostly loads code, so it is timed again.
for (pass in 1:2) {
  calls <- 0
  start <- now()
  while ((spent <- now() - start) < 0.2) {
    result <- run()
    calls <- calls + 1
  }
  if (spent > 1) break
}
cat(spent / calls, result, "\n")
