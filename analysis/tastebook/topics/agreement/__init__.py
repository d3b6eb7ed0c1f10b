"""How far do people agree with each other?"""
