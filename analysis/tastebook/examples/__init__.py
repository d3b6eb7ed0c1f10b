"""The simulated demo and the converters of real data sets."""
