"""How well does each model do, and how does that vary between users?"""
