"""Plain functions and scikit-learn estimators as components."""
