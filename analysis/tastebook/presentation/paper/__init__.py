"""What goes into a paper: tables, macros and a methods paragraph, as LaTeX and as Markdown."""
