"""Measuring a model: metrics, tuning and the report."""
