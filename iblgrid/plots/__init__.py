"""Figures, with seaborn: DataFrames in, Figures out."""
