format: jb-book
root: notebooks/summary
parts:
  - caption: Results
    chapters:
      - file: notebooks/data
      - file: notebooks/leaderboard
      - file: notebooks/pairwise
      - file: notebooks/significance
  - caption: Checks
    chapters:
      - file: notebooks/provenance
  - caption: Background
    chapters:
      - file: book/reading
      - file: book/methods
      - file: book/references
