"""Benchmark suites; see docs/benchmarks.md."""
