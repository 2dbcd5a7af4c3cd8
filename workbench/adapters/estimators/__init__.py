"""scikit-learn estimators, selectors and pipelines as methods."""
