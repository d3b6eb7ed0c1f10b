"""The images behind the numbers."""
