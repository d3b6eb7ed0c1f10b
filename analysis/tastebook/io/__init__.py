"""From a file to a table with known columns."""
