# Serves timing requests for an installed R package: Rscript r_peer.R glmnet|ncvreg|grpreg
package <- commandArgs(trailingOnly = TRUE)[1]
suppressMessages(library(package, character.only = TRUE))
options(warn = -1)
cat(as.character(packageVersion(package)), "\n")

solve_case <- function(X, y, lambdas, folds, blocks, penalty, family, call) {
  alpha <- c(lasso = 1, elastic_net = 0.5, ridge = 0)[penalty]
  if (call == "default") {
    return(switch(package,
      grpreg = cv.grpreg(X, y, blocks + 1),
      ncvreg = cv.ncvreg(X, y, family = family, penalty = "SCAD"),
      glmnet = cv.glmnet(X, y, family = family, alpha = alpha)
    ))
  }
  if (package == "grpreg") {
    return(cv.grpreg(X, y, blocks + 1, lambda = lambdas, fold = folds + 1)$fit)
  }
  if (package == "ncvreg") {
    return(cv.ncvreg(X, y, family = family, penalty = "SCAD", lambda = lambdas, fold = folds + 1)$fit)
  }
  if (call == "path") {
    return(glmnet(X, y, family = family, alpha = alpha, lambda = lambdas))
  }
  cv.glmnet(X, y, family = family, alpha = alpha, lambda = lambdas, foldid = folds + 1)$glmnet.fit
}

now <- function() sum(proc.time()[1:2])
input <- file("stdin", "r")
while (length(line <- readLines(input, 1))) {
  request <- strsplit(line, "\t")[[1]]
  read <- function(name) {
    file <- file.path(request[1], name)
    readBin(file, "double", file.size(file) / 8)
  }
  X <- matrix(read("X"), as.integer(request[2]))
  y <- read("y")
  if (request[5] == "cox") y <- cbind(time = y, status = read("status"))
  lambdas <- read("lambdas")
  folds <- read("folds")
  blocks <- read("blocks")
  calls <- 0
  start <- now()
  while ((spent <- now() - start) < 0.2) {
    fit <- solve_case(X, y, lambdas, folds, blocks, request[4], request[5], request[6])
    calls <- calls + 1
  }
  if (request[6] != "default") {
    coefs <- as.matrix(coef(fit))
    if (request[5] == "cox") coefs <- rbind(0, coefs)
    writeBin(as.vector(coefs), file.path(request[1], "path"))
  }
  cat(spent / calls, "\n")
}
