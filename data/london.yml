# Written by `tastebook example london`. The data is other people's: keep its credit and licence.
version: 1
title: Individual taste on the London face set
description: >-
  People rated how attractive they found each of the same faces. London Few-Shot holds the same new users as London.
  It is scored apart, because a few of each user's ratings are set aside there for a model to learn from.

# Commands and flags, such as `episodes` and --pred, are for this data set unless --dataset names the other.
default_dataset: london

datasets:
  london:
    ratings: ratings.csv
    users: users.csv
    credit: >-
      Ratings by DeBruine and Jones, Face Research Lab London Set v5, 2017, doi:10.6084/m9.figshare.5047666.v5.
      Licence: CC BY 4.0. The splits and the models are not theirs: they were added for this example.
  # The same unseen raters again. A k-shot model is scored on query rows, so it has a table of its own.
  london_kshot:
    ratings: ratings.csv
    users: users.csv
    splits: [test_unseen]

labels:
  london: London
  london_kshot: London Few-Shot

baselines: [gaussian]

models:
  gaussian: {label: Gaussian, datasets: [london_kshot]}
  item_means:
    label: ItemMeans
    description: Makes the same predictions as Consensus, under another name for the few-shot comparison.
    predictions: {london_kshot: predictions/consensus.csv}
  consensus:
    label: Consensus
    description: Predicts each face's mean rating in the training split.
    predictions: {london: predictions/consensus.csv}
  same_gender:
    label: SameGender
    description: Predicts each face's mean rating among training raters of the user's gender.
    predictions: {london: predictions/same_gender.csv, london_kshot: predictions/same_gender.csv}
  low_rank:
    label: LowRank
    description: Learns each seen user's taste, as a low-rank fit to the training ratings.
    predictions: {london: predictions/low_rank.csv}
