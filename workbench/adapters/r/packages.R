# Part of bridge.R: the packages that a function cannot run without, so that a missing one is named at once.

# Those that the code uses whichever way it branches, itself or through the script's functions.
needed_packages <- function(code, followed = new.env()) {
  if (!is.call(code)) return(character())
  within <- function(parts) as.character(unlist(lapply(parts, needed_packages, followed)))
  name <- if (is.name(code[[1]])) as.character(code[[1]]) else ""
  parts <- as.list(code)[-1]
  if (name %in% c("::", ":::", "library")) return(package_named(code))
  if (name == "if") {
    # A function that one branch calls is followed in the other too.
    branches <- lapply(parts[-1], function(each) needed_packages(each, list2env(as.list(followed))))
    return(c(within(parts[1]), if (length(branches) == 2) intersect(branches[[1]], branches[[2]])))
  }
  if (name %in% c("switch", "&&", "||")) return(within(parts[1]))
  if (name %in% c("try", "tryCatch", "function", "quote")) return(character())
  own <- if (nzchar(name) && is.null(followed[[name]])) get0(name, globalenv(), "function", inherits = FALSE)
  if (!is.null(own)) followed[[name]] <- TRUE
  # require() only warns, which is a slip where nothing reads its answer.
  unread <- if (name == "{") Filter(function(each) is.call(each) && identical(each[[1]], quote(require)), parts)
  c(unlist(lapply(unread, package_named)), within(c(as.list(code), if (!is.null(own)) body(own))))
}

package_named <- function(call) {
  if (length(call) > 1 && !is.call(call[[2]]) && is.null(call$character.only)) as.character(call[[2]])
}

# Those that the code asks about, and so can presumably do without.
optional_packages <- function(code) {
  if (!is.call(code)) return(character())
  is_test <- identical(code[[1]], quote(`if`)) && any(c("require", "requireNamespace") %in% all.names(code[[2]]))
  words <- if (is_test) strsplit(deparse(code[[2]]), "[^[:alnum:].]+")
  unlist(c(words, lapply(as.list(code), optional_packages)))
}

require_packages <- function(script, name) {
  code <- as.call(c(quote(`{`), as.list(script), call(name)))
  for (package in setdiff(needed_packages(code), optional_packages(code))) {
    if (!requireNamespace(package, quietly = TRUE)) {
      stop("it needs the R package '", package, "'. In R, run: install.packages(\"", package, "\")", call. = FALSE)
    }
  }
}
