"""Compute result tables: their specs, their tasks and cache, and the scorers that they share."""
