# Part of bridge.R: coefficients, and what their model knows of them. paths.py has the other half.

# coef() leaves out the lambdas of glmnet and ncvreg, and mboost's offset, so its last call is remembered.
last <- new.env()
watch_coef <- function() {
  remember <- function(model, value, is_plain) {
    has_lambdas <- is.list(model) && is.numeric(.subset2(model, "lambda"))
    if (has_lambdas || inherits(model, "glmboost")) list2env(list(model = model, value = value), last)
    if (has_lambdas && !is_plain) forget_model()
  }
  watched <- stats::coef
  body(watched) <- bquote({
    force(object)
    on.exit(.(remember)(object, returnValue(), ...length() == 0))
    UseMethod("coef")
  })
  library(stats)
  for (env in list(asNamespace("stats"), as.environment("package:stats"))) {
    for (name in c("coef", "coefficients")) {
      unlockBinding(name, env)
      env[[name]] <- watched
      lockBinding(name, env)
    }
  }
}
forget_model <- function() rm(list = ls(last), envir = last)

# The last model's lambdas, if these are the columns of its whole path.
own_lambdas <- function(value) {
  lambdas <- if (is.list(last$model)) .subset2(last$model, "lambda")
  if (length(lambdas) == ncol(value) && identical(colnames(value), colnames(last$value))) as.double(lambdas)
}

# mboost keeps its offset apart, centres the columns, and halves the logit of its default Binomial().
# So its coefficients, in whatever shape, are replaced by those that make the model's own predictions.
with_boosting_offset <- function(value) {
  force(value)
  model <- last$model
  numbers <- function(each) sort(as.vector(unlist(each)))
  is_reshaped <- inherits(model, "glmboost") && length(model$offset) == 1 &&
    is.numeric(unlist(value)) && identical(numbers(value), numbers(last$value))
  if (!is_reshaped) return(value)
  steps <- model$coef(aggregate = "cumsum")
  slopes <- matrix(unlist(steps), length(steps), byrow = TRUE, dimnames = list(names(steps), NULL))
  used <- model$which(usedonly = TRUE)
  is_slope <- model$assign[used] != 0
  intercept <- model$offset + colSums(slopes * ifelse(is_slope, -model$center[used], 1))
  path <- rbind("(Intercept)" = intercept, slopes[is_slope, , drop = FALSE])
  if (grepl("Negative Binomial Likelihood", model$family@name)) path <- 2 * path
  if (is.list(last$value)) path else path[, ncol(path)]
}

# A matrix as its non-zero cells, since a dense path of many columns would be mostly zeros.
as_cells <- function(value) {
  if (inherits(value, "Matrix")) {
    cells <- Matrix::mat2triplet(methods::as(value, "generalMatrix"), uniqT = TRUE)
  } else {
    at <- which(value != 0 | is.na(value), arr.ind = TRUE)
    cells <- list(i = unname(at[, 1]), j = unname(at[, 2]), x = value[at])
  }
  list(rows = cells$i, columns = cells$j, values = cells$x, shape = dim(value),
       row_names = rownames(value), column_names = colnames(value), lambdas = own_lambdas(value))
}

is_coefficient_matrix <- function(value) inherits(value, "dMatrix") || (is.matrix(value) && is.double(value))
