"""How do models do away from their training data, and from images tuned to please them?"""
