"""Calibration cases."""

CASES = {}
