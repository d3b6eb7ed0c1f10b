"""How does each judge behave, and can a model's probabilities be believed?"""
