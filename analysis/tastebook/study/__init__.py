"""From a study's files to aligned rows.

A file goes one way: its path gives a `raw` table, the file's `keys` are applied, its columns get their `roles`, and
`gold` or `predictions` code its rows. `reading` takes the first three steps, and `loading` all of them for a study.
"""
