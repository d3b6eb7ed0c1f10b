"""Which models differ?"""
