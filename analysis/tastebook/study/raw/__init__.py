"""From a path to a table of cells as the file has them. `formats` is the way in."""
