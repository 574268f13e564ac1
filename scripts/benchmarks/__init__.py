"""The benchmark: one module for each section, each with a `run(bench)`."""
