# Answers the requests of session.py, one for each line on standard input. encoding.py describes the files.
# Its functions see only base R, so that nothing a script defines or attaches can replace what they call.
local(envir = new.env(parent = baseenv()), {
  arguments <- commandArgs(trailingOnly = TRUE)
  request_file <- arguments[1]
  reply_file <- arguments[2]
  end_of_output <- arguments[3]
  types <- c("NULL", "logical", "integer", "double", "character", "list")
  scripts <- new.env()
  current <- NULL
  for (part in c("coefficients.R", "packages.R")) sys.source(file.path(arguments[4], part), environment())
  watch_coef()

  read_integers <- function(con, count = 1L) readBin(con, "integer", count, endian = "little")
  write_integers <- function(con, ...) writeBin(as.integer(c(...)), con, endian = "little")

  read_value <- function(con) {
    type <- types[read_integers(con) + 1L]
    if (type == "NULL") return(NULL)
    shape <- read_integers(con, read_integers(con))
    value <- switch(type,
      list = lapply(seq_len(shape), function(i) read_value(con)),
      character = `Encoding<-`(readBin(readBin(con, "raw", read_integers(con)), "character", shape), "UTF-8"),
      readBin(con, type, prod(shape), endian = "little")
    )
    if (length(shape) > 1) dim(value) <- shape
    names(value) <- read_value(con)
    value
  }

  write_value <- function(con, value) {
    write_integers(con, match(typeof(value), types) - 1L)
    if (is.null(value)) return()
    is_array <- is.numeric(value) && !is.null(dim(value))
    shape <- if (is_array) dim(value) else length(value)
    write_integers(con, length(shape), shape)
    if (is.list(value)) {
      for (item in value) write_value(con, item)
    } else if (is.character(value)) {
      bytes <- writeBin(enc2utf8(as.vector(value)), raw(), useBytes = TRUE)
      write_integers(con, length(bytes))
      writeBin(bytes, con)
    } else {
      writeBin(as.vector(value), con, endian = "little")
    }
    write_value(con, if (is.matrix(value)) rownames(value) else names(value))
  }

  # A result as vectors and matrices, alone or in a list. A matrix of coefficients is a list of its cells.
  plain_result <- function(value) {
    value <- with_boosting_offset(value)
    if (is_coefficient_matrix(value)) value <- list(coef = value)
    if (!is.list(value) || (is.object(value) && !is.data.frame(value))) return(plain(value))
    # Sorting a data frame leaves its row names as the only sign of which row is which.
    if (is.data.frame(value) && .row_names_info(value) > 0) value <- lapply(value, `names<-`, rownames(value))
    is_coef <- seq_along(value) %in% which(names(value) == "coef")
    Map(function(entry, is_coef) if (is_coef) plain_coef(entry) else plain(entry), value, is_coef)
  }

  plain_coef <- function(value) {
    value <- with_boosting_offset(value)
    if (is.data.frame(value)) value <- as.matrix(value)
    if (is_coefficient_matrix(value)) as_cells(value) else plain(value)
  }

  plain <- function(value) {
    if (inherits(value, "Matrix") || is.data.frame(value)) value <- as.matrix(value)
    if (is.matrix(value) && 1 %in% dim(value) && !identical(dim(value), 1:2)) {
      value <- structure(c(value), names = if (ncol(value) == 1) rownames(value) else colnames(value))
    }
    if (is.factor(value)) value <- as.character(value)
    if (!typeof(value) %in% types[1:5]) {
      stop("it returned an object of class ", class(value)[1], "; return coefficients, a logical vector, ",
           "or a list of support, scores, p_values, intervals or coef", call. = FALSE)
    }
    if (is.logical(value) && anyNA(value) && !all(is.na(value))) {
      stop("it returned NA in a logical vector", call. = FALSE)
    }
    if (!is.character(value) && anyNA(value)) storage.mode(value) <- "double"
    value
  }

  # Packages find a script's S3 methods and functions only in the global environment, so scripts take turns in it.
  switch_to <- function(script) {
    if (identical(script, current)) return()
    if (!is.null(current)) scripts[[current]]$objects <- as.list(globalenv(), all.names = TRUE)
    clear_globals()
    list2env(as.list(scripts[[script]]$objects), globalenv())
    current <<- script
  }
  clear_globals <- function() rm(list = ls(globalenv(), all.names = TRUE), envir = globalenv())

  # Runs a script, and returns the arguments that its function asks for.
  load_script <- function(request) {
    env <- globalenv()
    clear_globals()
    set.seed(1, "default", "default", "default")
    code <- parse(text = request$text, srcfile = request$file, keep.source = FALSE, encoding = "UTF-8")
    eval(code, env)
    scripts[[request$script]] <- list(rng = RNGkind())
    fit <- get0(request$name, env, mode = "function", inherits = FALSE)
    if (is.null(fit)) {
      defined <- Filter(function(name) is.function(env[[name]]), ls(env))
      stop("it defines no function '", request$name, "'",
           if (length(defined)) paste0("; it has: ", toString(defined)), call. = FALSE)
    }
    require_packages(code, request$name)
    # `folds = 5` is the function's own setting, not a request for fold numbers. So is `validation = "CV"`.
    defaults <- as.list(formals(fit))
    is_open <- vapply(defaults, function(each) is.null(each) || identical(each, quote(expr = )), NA)
    is_setting <- vapply(defaults, is.numeric, NA) | (names(defaults) %in% c("lambdas", "validation") & !is_open)
    as.character(names(defaults)[!is_setting])
  }

  call_function <- function(request) {
    script <- scripts[[request$script]]
    fit <- globalenv()[[request$name]]
    colnames(request$x) <- request$columns
    if (!is.null(request$named$validation)) colnames(request$named$validation$x) <- request$columns
    has_default <- names(Filter(function(default) !identical(default, quote(expr = )), as.list(formals(fit))))
    unused <- names(request$named) %in% has_default & vapply(request$named, is.null, NA)
    given <- c(request[c("x", "y")], request$named[!unused])
    # Called on symbols, so that an error or a model's stored call does not hold the data.
    symbols <- lapply(names(given), as.name)
    names(symbols) <- c("", "", names(given)[-(1:2)])
    set.seed(request$seed, script$rng[1], script$rng[2], script$rng[3])
    forget_model()
    plain_result(eval(as.call(c(as.name(request$name), symbols)), given, globalenv()))
  }

  # What data.frame() and formulas make of the columns' names.
  spellings <- function(request) {
    quoted <- function(name) if (nzchar(name)) deparse(as.name(name), backtick = TRUE) else name
    list(make.names(request$columns), vapply(request$columns, quoted, "", USE.NAMES = FALSE))
  }

  answer <- function(request) {
    warnings <- character()
    keep <- function(condition) {
      warnings <<- union(warnings, conditionMessage(condition))
      tryInvokeRestart("muffleWarning")
    }
    if (dir.exists(request$folder)) setwd(request$folder)
    switch_to(request$script)
    action <- if (!is.null(request$text)) load_script else if (is.null(request$x)) spellings else call_function
    tryCatch(
      list(value = withCallingHandlers(action(request), warning = keep), warnings = warnings),
      error = function(condition) {
        call <- conditionCall(condition)
        where <- if (is.call(call) && !identical(call[[1]], quote(eval))) paste0(" (in ", deparse(call)[1], ")")
        list(error = paste0(conditionMessage(condition), where), warnings = warnings)
      }
    )
  }

  # No connection stays open while a script runs, as it may call closeAllConnections().
  using <- function(path, mode, use) {
    con <- file(path, mode)
    on.exit(close(con))
    use(con)
  }

  while (length(using("stdin", "r", function(con) readLines(con, 1)))) {
    reply <- answer(using(request_file, "rb", read_value))
    using(reply_file, "wb", function(con) write_value(con, reply))
    while (sink.number()) sink()
    cat(end_of_output, "\n", sep = "")
    flush(stdout())
  }
})
