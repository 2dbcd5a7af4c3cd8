# Simulates a table, and writes it to formulas.json with R's fits: Rscript formulas.R
library(splines)
library(survival)
set.seed(1)
n <- 150
d <- data.frame(
  age = round(runif(n, 20, 80)), dose = round(rlnorm(n), 2),
  sex = sample(c("f", "m"), n, TRUE, c(0.6, 0.4)), site = sample(c("a", "b", "c"), n, TRUE, c(0.5, 0.3, 0.2))
)
eta <- ((d$age - 50) / 25)^2 + 0.4 * log(d$dose) * (d$sex == "m") + 0.5 * (d$site == "b") - 0.5
d <- cbind(d,
  price = round(exp(eta + rnorm(n, sd = 0.5)), 3), ill = rbinom(n, 1, plogis(eta)), visits = rpois(n, exp(eta)),
  days = ceiling(100 * rexp(n, exp(eta))), died = rbinom(n, 1, 0.8)
)
new <- data.frame(age = c(10, 33, 50, 71, 95), dose = c(0.01, 1, 2.5, 0.4, 30),
  sex = c("f", "m", "m", "f", "m"), site = c("a", "b", "c", "c", "a"))

ours <- function(names) gsub("(sex|site)", "\\1=", gsub("\\)([0-9])", ")[\\1]", gsub(" = ", "=", names)))
case <- function(formula, family = "gaussian", in_r = formula) {
  fit <- if (family == "cox") {
    coxph(as.formula(sub("days", "Surv(days, died)", in_r)), d, eps = 1e-12, toler.chol = 1e-14)
  } else if (family == "gaussian") {
    lm(as.formula(in_r), d)
  } else {
    glm(as.formula(in_r), family, d, epsilon = 1e-13)
  }
  eta <- suppressWarnings(if (family == "cox") predict(fit, new, reference = "zero") else predict(fit, new))
  slopes <- na.omit(coef(fit)[names(coef(fit)) != "(Intercept)"])
  list(formula = formula, family = family, eta = unname(eta), same_columns = formula == in_r,
    coefficients = as.list(setNames(c(slopes), ours(names(slopes)))))
}
cases <- list(
  case("log(price) ~ ns(age, df=4) + dose:sex + site"),
  case("log(price) ~ age + ns(age, df=3) + site/log(dose)"),
  case("price ~ bs(age, df=5) + poly(dose, 3) + sex:site"),
  case("price ~ (age + sex + site)^3 - age:sex:site"),
  case("ill ~ poly(age, 2)*sex + sqrt(dose)", "binomial"),
  case("visits ~ bs(age, knots=c(40, 60), degree=1) + scale(dose)*site", "poisson"),
  case("days ~ ns(age, df=3) + log(dose)*sex + site", "cox"),
  case("I(price/dose) ~ I((age - 50)^2 + 1) + I(dose > 1 & age < 60)", in_r =
    "I(price/dose) ~ I((age - 50)^2 + 1) + as.numeric(dose > 1 & age < 60)"),
  case("price ~ . - ill - visits - days - died + cr(age, df=4)", in_r =
    "price ~ dose + sex + site + ns(age, knots = quantile(unique(d$age), 1:2 / 3))")
)
pairs <- log(price) ~ (poly(age, 2) + log(dose) + sex + site)^2
kept <- function(from, ...) attr(terms(step(lm(from, d), trace = 0, ...)), "term.labels")
steps <- list(backward = kept(pairs), stepwise = kept(log(price) ~ 1, scope = pairs, direction = "both"))
jsonlite::write_json(list(table = d, new = new, cases = cases, steps = steps), "formulas.json",
  dataframe = "columns", auto_unbox = TRUE, digits = I(12))
