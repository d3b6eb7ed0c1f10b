"""What did people prefer?"""
