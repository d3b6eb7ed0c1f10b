"""Read a user's file into a table with known columns. `study/reading.py` calls these steps.

From a path to cells:

1. `file_spec` holds the keys that say how to read a file, such as `columns` and `layout`.
2. `sources` finds the files that a path stands for, unpacks them, and decodes their text.
3. `formats` tells each file's format by its content. It parses Parquet, .xlsx and NumPy files, and
   hands CSV to `delimited` and JSON to `documents`. The result is a `table.Table`.
4. `keys` adds the path's placeholders as columns, and keeps the rows that `where` asks for.

From the file's own columns to tastebook's (`user_id`, `item_id`, `rating`, `score` and so on):

5. `benchmarks` and `rankings` convert public benchmarks, which are recognised by their columns.
6. Any other table goes to `judged` (human judgements and attributes) or `predicted` (a model's
   output). Both use `column_mapping` to choose a column for each role, by the headers in `names`.
   `shapes` turns matrices and wide tables into rows, and `sums` makes one number out of several.
7. `keys` applies the remaining keys, such as `missing_values` and `ids`.

Cells stay as they were typed until `values` turns them into IDs or numbers, and `labels` into
winning sides. `limits` lists the sizes past which a file is refused.
"""
