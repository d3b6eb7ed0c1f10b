"""Is the study large enough, and what would help most?"""
