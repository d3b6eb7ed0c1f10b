"""How many ratings does a model need from a new user?"""
