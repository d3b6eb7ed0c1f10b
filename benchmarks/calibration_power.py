"""Hard designs for the planned power of a corrected test."""

CASES = {}
