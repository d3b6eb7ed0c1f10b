# This is a tastebook study file. It lists your data, your models and your settings.
# Change the two file names below to your own. Paths are relative to this file. Then run:
#
#   tastebook check study.yml    to list any problems
#   tastebook eval study.yml     to print the numbers
#   tastebook build study.yml    to build the report
#
# The settings that start with "#" are optional. Remove the "# " to use one.
# The manual's page docs/study-file.md describes them all.

version: 1
title: My study
# description: A few sentences about the study. They open the report's first page.

datasets:
  # You choose this name. The models below refer to it.
  my_data:
    # People's ratings, with the columns user_id, item_id and rating.
    # A split column is optional. A split named train is never scored.
    ratings: ratings.csv

    # If your judgements are of another kind, replace the line above with one of these three.
    #
    # Choices between two images, with the columns item_a, item_b and label (a, b, tie or both_bad).
    # Add the columns user_id and prompt_id if you have them.
    # pairs: pairs.csv
    #
    # Ratings that are words:
    # ratings: {path: ratings.csv, labels: {Poor: 1, Fair: 2, Good: 3}}
    #
    # Counts of the votes for each point of a scale:
    # ratings: {path: votes.csv, columns: {rating: [n1, n2, n3]}, histogram: [1, 2, 3]}

    # A row for each rater: user_id, and attributes such as age and gender.
    # users: users.csv

    # A row for each image: item_id, prompt_id, generator and any other attributes.
    # items: items.csv

    # The splits whose users the models were not trained on, unless "unseen" is in their names.
    # unseen: [held_out]

models:
  # You choose this name too. Copy the whole entry for each further model.
  my_model:
    predictions:
      # The model's scores for my_data, with the columns item_id and score.
      # Add a user_id column if the model is personalised, and a run column if you trained it
      # several times.
      my_data: predictions/my_model.csv

    # The model's name in figures and tables.
    # label: My model

    # Use this if the model gives lower scores to better images.
    # lower_is_better: true

    # The data sets that the model learnt from.
    # trained_on: [my_data]

# Your own model. Figures always draw it, and the report's sentences are about it.
# focus: my_model

# The model that the others are tested against. Those tests are corrected as a family of their own.
# reference: my_model

# Missing predictions are an error. This scores the rows that all models share instead.
# missing: intersect

# Metrics to add to the usual correlations and pairwise accuracy.
# metrics: [rmse]

# The level of the intervals. Tests are at 1 minus this.
# confidence_level: 0.95

# The names that the report shows for data sets, splits, attributes and groups.
# labels: {test_unseen: New users}

# Choices for single chapters. This one makes the subgroups chapter use PLCC.
# parameters: {subgroups: {metric: plcc}}
