"""Result tables in; marks, HTML, LaTeX and words out."""
