"""Each analysis in words, figures and formatted tables: one module for each chapter."""
