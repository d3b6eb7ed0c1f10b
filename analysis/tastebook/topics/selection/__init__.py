"""How well does a model pick among one prompt's images, and rank the generators?"""
