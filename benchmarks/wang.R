# Wang and others' comparison as a loop in glmnet and ncvreg: Rscript wang.R SCENARIOS.csv REPLICATIONS FOLDS METHOD...
# It prints a row for each fit, with the columns of their table and the processor seconds.
suppressMessages({
  library(glmnet)
  library(ncvreg)
})
options(warn = -1)
arguments <- commandArgs(trailingOnly = TRUE)
scenarios <- read.csv(arguments[1])
now <- function() sum(proc.time()[1:2])

# As in the paper, columns are standardised, y is centred, and the noise is set from the sample's signal.
draw <- function(s, n, sigma = NULL) {
  size <- max(s$block_size, 1)
  each <- max(s$true_per_block, 1)
  shared <- matrix(rnorm(n * s$p / size), n)[, rep(seq_len(s$p / size), each = size)]
  X <- scale(sqrt(s$rho) * shared + sqrt(1 - s$rho) * rnorm(n * s$p))
  k <- seq_len(s$true) - 1
  is_true <- seq_len(s$p) %in% (k %/% each * size + k %% each + 1)
  signal <- drop(X %*% (3 * is_true))
  if (is.null(sigma)) sigma <- sqrt(mean(signal^2)) / s$sd_ratio
  y <- signal + sigma * rnorm(n)
  list(X = X, y = y - mean(y), is_true = is_true, sigma = sigma)
}

last_entry <- function(path) {
  out <- cbind(TRUE, as.matrix(path) == 0)
  ncol(out) - max.col(out, "last")
}

net <- function(d, folds, alpha, ...) {
  cv <- cv.glmnet(d$X, d$y, alpha = alpha, foldid = folds, ...)
  b <- coef(cv, s = "lambda.min")[-1]
  list(b = b, scores = if (alpha > 0) last_entry(cv$glmnet.fit$beta) else abs(b))
}

methods <- list(
  lasso = function(d, folds) net(d, folds, 1),
  lenet = function(d, folds) net(d, folds, 0.6),
  henet = function(d, folds) net(d, folds, 0.3),
  ridge = function(d, folds) net(d, folds, 0),
  scad = function(d, folds) {
    cv <- cv.ncvreg(d$X, d$y, penalty = "SCAD", fold = folds, max.iter = 5000)
    list(b = coef(cv)[-1], scores = last_entry(cv$fit$beta[-1, ]))
  },
  # The weights come from all the rows, held-out ones too.
  adalasso = function(d, folds) net(d, folds, 1, penalty.factor = 1 / abs(net(d, folds, 0)$b))
)

partial_auc <- function(scores, is_true) {
  counts <- apply(rowsum(cbind(!is_true, is_true) + 0, -scores), 2, function(x) c(0, cumsum(x)))
  mean(approx(counts[, 1], counts[, 2], 1:50 - 0.5, ties = "ordered")$y) / sum(is_true)
}

set.seed(1)
rows <- list()
for (i in seq_len(nrow(scenarios))) {
  s <- scenarios[i, ]
  for (replicate in seq_len(as.integer(arguments[2]))) {
    train <- draw(s, s$n)
    test <- draw(s, 500, train$sigma)
    folds <- sample(rep(seq_len(as.integer(arguments[3])), length.out = s$n))
    for (method in arguments[-(1:3)]) {
      start <- now()
      fit <- methods[[method]](train, folds)
      seconds <- now() - start
      found <- sum(fit$b[train$is_true] != 0)
      rows[[length(rows) + 1]] <- cbind(s, method, seconds,
        rmse = sqrt(mean((test$y - test$X %*% fit$b)^2)), tpr = found / s$true,
        ppv = found / max(sum(fit$b != 0), 1), pauc = partial_auc(fit$scores, train$is_true)
      )
    }
  }
}
write.csv(do.call(rbind, rows), row.names = FALSE)
