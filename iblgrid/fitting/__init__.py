"""Fitting models to people: from a table of trials to parameters and a comparison."""
