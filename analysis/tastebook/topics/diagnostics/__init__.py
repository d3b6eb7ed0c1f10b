"""Where is each model right, and where wrong?"""
