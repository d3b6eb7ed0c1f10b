"""Are some raters noise?"""
