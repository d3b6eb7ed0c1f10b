"""How a model does as its training goes on."""
