# A tastebook study. Paths are relative to this file.
#   tastebook check study.yml    lists every problem
#   tastebook build study.yml    makes the book
version: 1
title: My study
# description: A few sentences on what the study is. They open the book's first page.

datasets:
  my_data:
    # Columns: user_id, item_id, rating, and optionally split. A split named train is never scored.
    ratings: ratings.csv
    # For ratings in words, or for counts of the votes for each point of a scale:
    # ratings: {path: ratings.csv, labels: {Poor: 1, Fair: 2, Good: 3}}
    # ratings: {path: votes.csv, columns: {rating: [n1, n2, n3]}, histogram: [1, 2, 3]}
    # Or, in place of ratings: item_a, item_b, label (a, b, tie or both_bad), and optionally user_id and prompt_id.
    # pairs: pairs.csv
    # users: users.csv          # user_id, and attributes such as age and gender
    # items: items.csv          # item_id, prompt_id, generator and other attributes
    # unseen: [held_out]        # splits of new users, if "unseen" is not in their names

models:
  my_model:
    predictions:
      # Columns: item_id, score; add user_id if the model is personalised, and run for several training seeds.
      my_data: predictions/my_model.csv
    # lower_is_better: true
    # trained_on: [my_data]
    # label: My model           # the name in figures and tables

# focus: my_model               # your model: always drawn, and the subject of the sentences
# labels: {test_unseen: New users}   # display names for data sets, splits, attributes and groups
# reference: my_model           # correct the tests against this model as a family of their own
# missing: intersect            # score the rows that all models share, in place of refusing gaps
# metrics: [rmse]               # further metrics
# parameters: {subgroups: {metric: plcc}}   # by chapter
# confidence_level: 0.95
