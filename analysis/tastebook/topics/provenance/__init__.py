"""What were the numbers made from, and with?"""
