"""Metrics, intervals and claims: DataFrames in, DataFrames out."""
