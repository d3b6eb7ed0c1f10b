"""The predictor protocol, the baselines and the CLIP-style scorer."""
