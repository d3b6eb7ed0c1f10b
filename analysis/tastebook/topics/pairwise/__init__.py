"""How often does each model pick the image that people picked, under each tie rule?"""
