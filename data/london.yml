# Written by `tastebook example london`. The data is other people's: keep its credit and licence.
version: 1
title: Individual taste on the London face set

# Commands and flags, such as `episodes` and --pred, are for this data set unless --dataset names the other.
default_dataset: london

datasets:
  london:
    ratings: ratings.csv
    users: users.csv
    credit: >-
      Ratings by DeBruine and Jones, Face Research Lab London Set v5, 2017, doi:10.6084/m9.figshare.5047666.v5.
      Licence: CC BY 4.0. The splits and the three simple models were added by tastebook.
  # The same unseen raters again. A k-shot model is scored on query rows, so it has a table of its own.
  london_kshot:
    ratings: ratings.csv
    users: users.csv
    splits: [test_unseen]

labels:
  london: London
  london_kshot: London, k-shot

baselines: [gaussian]

models:
  gaussian: {datasets: [london_kshot]}
  item_means:
    description: The same predictions as consensus, scored on the rows of the k-shot comparison.
    predictions: {london_kshot: predictions/consensus.csv}
  consensus: {predictions: {london: predictions/consensus.csv}}
  same_gender:
    predictions: {london: predictions/same_gender.csv, london_kshot: predictions/same_gender.csv}
  low_rank: {predictions: {london: predictions/low_rank.csv}}
