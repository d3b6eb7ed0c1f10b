"""Which of the field's usual mistakes does this study make?"""
