"""How much of a model's score comes from knowing the user?"""
