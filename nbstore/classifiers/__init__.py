"""Counts to verdicts. Each method is one aggregate query and one combiner."""
