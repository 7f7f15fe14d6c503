"""The measurements behind docs/results/performance.md. ``tools/benchmark.py`` runs them."""
