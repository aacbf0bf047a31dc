"""The textbook form of each fast operation: the tests' oracle and the benchmarks' baseline."""
