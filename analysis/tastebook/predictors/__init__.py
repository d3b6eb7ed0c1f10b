"""Run models to get their predictions: a user's own, the baselines, and CLIP-style scorers."""
