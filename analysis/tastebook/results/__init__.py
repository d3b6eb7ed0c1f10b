"""Evaluate a study and serve its result tables."""
