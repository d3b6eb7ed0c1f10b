"""How does each model do over many benchmarks?"""
