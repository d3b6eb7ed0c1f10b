"""Run the notebooks, render the book and export figures and tables."""
