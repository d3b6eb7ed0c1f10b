"""From results to an output folder.

`build` is the way in. It has `execute` run the notebooks, whose cells display through `show`, and
`render` make the site. `output` then swaps the new files into the user's folder.
"""
