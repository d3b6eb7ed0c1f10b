"""Hard designs for k-shot values and gains."""

CASES = {}
