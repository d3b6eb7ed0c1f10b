"""Kept so that notebooks which the first release executed can be run again."""
