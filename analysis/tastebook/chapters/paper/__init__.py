"""The macros, methods paragraph and results section of a paper."""
