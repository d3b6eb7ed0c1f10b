"""Turn a study's files into aligned splits: the judgements, and each model's predictions of them.

A study takes this path through the package, and `loading` leads it from step 2 to the end:

1. `studyfile` reads a study file, or `options` makes a study from flags or Python values. Either
   gives a `StudySpec`, whose keys are defined in `schema`.
2. `reading` opens each file with `tastebook.io`, and joins the files that make up one table.
3. `gold` turns the human judgements into rows of integer codes. `entities` describes the users and
   items, and `repeats` checks that rows with the same IDs really are repeats.
4. `attributes` cuts their attributes into groups, and `datasets` puts together a `Dataset`.
5. `matching` finds the judgement that each prediction is for, and `predictions` lays the model's
   outputs over the rows of each split. `checkpoints` first divides a table by training step.
6. `aligned_splits` settles the rows on which all models are scored, with the help of `fewshot`. Its
   `AlignedSplit` objects are what `tastebook.engine` scores.
7. `paper` checks the study's own tables, labels and published values against the data.

`splitting` stands apart: it deals judgements that have no splits yet into train, val and test.
"""
