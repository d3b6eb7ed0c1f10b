"""Declared tables, their units of work, the cache, and the scoring that topics share."""
