"""Formats: numbers as text, tables as HTML, LaTeX, Markdown and CSV, and the marks of figures.

Nothing here computes a statistic or decides what to say. The chapters do that, and call these
modules to write it down.
"""
