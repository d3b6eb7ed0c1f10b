"""Hard designs for the calibration error, best of N and generators' means."""

CASES = {}
