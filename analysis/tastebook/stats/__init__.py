"""The statistics: arrays go in, and metrics, intervals and p-values come out.

Start with `estimate.py`, which explains the two-way jackknife behind nearly every interval.
"""
