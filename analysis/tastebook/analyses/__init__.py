"""Aligned tables in; rows of tidy result tables out. No files and no plots."""
