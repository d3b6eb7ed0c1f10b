"""Arrays in; metrics, intervals and p-values out."""
