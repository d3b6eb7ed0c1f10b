"""What Python users call: `evaluate` and `load`, their `Results`, and `score` and `split`."""
