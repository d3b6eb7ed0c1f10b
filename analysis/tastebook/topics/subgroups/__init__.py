"""Who does a model fail?"""
