"""Decide what a table's columns hold, and put it into tastebook's layout."""
