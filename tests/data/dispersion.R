# Simulates a table, and writes it to dispersion.json with R's fits: Rscript dispersion.R
library(MASS)
library(glmnet)
library(survival)
set.seed(1)
n <- 90
X <- round(matrix(rnorm(n * 6), n, dimnames = list(NULL, paste0("x", 1:6))), 2)
offset <- round(rnorm(n, sd = 0.3), 2)
w <- sample(rep(c(0.5, 1, 1.5), n / 3))
eta <- drop(X %*% c(0.6, -0.4, 0.2, 0.1, 0, 0))
mu <- exp(1 + offset + eta)
outcomes <- list(
  negative_binomial = rnegbin(n, mu, 2), gamma = signif(rgamma(n, 3, 3 / mu), 4),
  gaussian = round(eta + offset + rnorm(n), 2), binomial = rbinom(n, 1, plogis(eta + offset)),
  poisson = rpois(n, mu), cox = 2 + ceiling(50 * rexp(n, exp(eta)))
)
status <- rbinom(n, 1, 0.8)
entry <- floor(runif(n) * outcomes$cox / 2)
strata <- rep(1:2, n / 2)
tight <- glm.control(epsilon = 1e-14, maxit = 200)
model <- function(family, columns, weights = rep(1, n), x = X) {
  d <- data.frame(x, y = outcomes[[family]], o = offset, w = weights)
  formula <- reformulate(c("offset(o)", colnames(x)[columns]), "y")
  if (family == "negative_binomial") {
    do.call("glm.nb", list(formula, d, weights = d$w, control = tight))
  } else {
    do.call("glm", list(formula, if (family == "gamma") Gamma("log") else family, d, weights = d$w, control = tight))
  }
}
shape <- function(fit) gamma.shape(fit, it.lim = 100, eps.max = 1e-12)$alpha
# R's own logLik of a gamma fit is at an approximate shape.
misfit <- function(fit) {
  if (!is.null(fit$theta)) return(-fit$twologlik)
  -2 * sum(dgamma(fit$y, shape(fit), shape(fit) / fitted(fit), log = TRUE))
}
hc3 <- function(fit) {
  scores <- model.matrix(fit) * residuals(fit, "working") * fit$weights / (1 - hatvalues(fit))
  sqrt(colSums((scores %*% summary(fit)$cov.unscaled)^2) * (n - 1) / n)
}
glmnet.control(epsnr = 1e-14, mxitnr = 500)
lambdas <- c(0.3, 0.1, 0.02)
case <- function(family) {
  full <- model(family, 1:6)
  weighted <- model(family, 1:6, w)
  counts <- family != "gamma"
  path <- glmnet(X, outcomes[[family]], if (counts) negative.binomial(weighted$theta) else Gamma("log"),
    weights = w, offset = offset, lambda = lambdas, thresh = 1e-20
  )
  kept <- function(k) match(attr(terms(stepAIC(full, k = k, trace = 0)), "term.labels"), colnames(X)) - 1
  list(
    coefficients = unname(coef(weighted)), estimate = if (counts) weighted$theta else NULL,
    unweighted_estimate = if (counts) full$theta else shape(full),
    margins = unname(sqrt(diag(vcov(weighted)))[-1]) * qt(0.975, if (counts) Inf else n - 7),
    hc3 = unname(hc3(weighted)[-1]),
    p_values = unname(coef(summary(full))[-1, 4]), lasso = unname(t(as.matrix(coef(path)))),
    aic = I(kept(2)), bic = I(kept(log(n))), misfits = sapply(0:6, function(k) misfit(model(family, seq_len(k))))
  )
}
predicted <- cbind(predicted = 0.3 + 1.4 * X[, 1] - X[, 2])
slope <- function(family) {
  if (family != "cox") return(coef(model(family, 1, w, predicted))[[2]])
  coef(coxph(Surv(entry, outcomes$cox, status) ~ predicted + offset(offset) + strata(strata), weights = w))[[1]]
}
jsonlite::write_json(list(
  X = unname(X), offset = offset, weights = w, y = outcomes, status = status, entry = entry, strata = strata,
  lambdas = lambdas, fits = sapply(c("negative_binomial", "gamma"), case, simplify = FALSE),
  slopes = sapply(names(outcomes), slope, simplify = FALSE)
), "dispersion.json", digits = 10, auto_unbox = TRUE, null = "null")
