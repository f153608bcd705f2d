//! Whole fleets of real processes, and the benchmark.
