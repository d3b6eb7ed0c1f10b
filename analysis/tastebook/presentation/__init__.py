"""The names that the first release's executed notebooks import. Nothing else uses this package."""
