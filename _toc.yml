format: jb-book
root: notebooks/summary
parts:
  - caption: Results
    chapters:
      - file: notebooks/changes
      - file: notebooks/leaderboard
      - file: notebooks/pairwise
      - file: notebooks/selection
      - file: notebooks/significance
      - file: notebooks/gallery
  - caption: People
    chapters:
      - file: notebooks/subgroups
      - file: notebooks/personalisation
      - file: notebooks/kshot
      - file: notebooks/agreement
      - file: notebooks/preferences
  - caption: Checks
    chapters:
      - file: notebooks/generalisation
      - file: notebooks/diagnostics
      - file: notebooks/audit
      - file: notebooks/data
      - file: notebooks/provenance
  - caption: Background
    chapters:
      - file: book/reading
      - file: book/methods
      - file: book/references
