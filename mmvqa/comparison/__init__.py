"""Several models on several benchmarks, in one table."""
