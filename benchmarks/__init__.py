"""Speed against peers: ``python -m benchmarks --help``. Never run as a test."""
