"""A module for each chapter. `SECTIONS` lists what its notebook shows, and `applies` says whether it has data."""
