"""Hard designs for suites, the logistic PLCC and the flag for inconsistent raters."""

CASES = {}
