"""The benchmarks that `make bench` runs. docs/performance.md has their results."""
