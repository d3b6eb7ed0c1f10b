# Written by `tastebook example tifa`. The data is other people's: keep its credit and licence.
version: 1
title: Text-to-image faithfulness metrics on TIFA

datasets:
  tifa:
    ratings: ratings.csv
    items: items.csv
    credit: >-
      Each rating is the mean of two people's. Ratings and metric scores by Hu et al., 2023, arXiv:2303.11897.
      Licence: Apache-2.0.

metrics: [tie_calibrated_accuracy]

models:
  meteor: {predictions: {tifa: predictions/meteor.csv}}
  bleu: {predictions: {tifa: predictions/bleu.csv}}
  rouge: {predictions: {tifa: predictions/rouge.csv}}
  spice: {predictions: {tifa: predictions/spice.csv}}
  clipscore_vitb32: {predictions: {tifa: predictions/clipscore_vitb32.csv}}
  tifa_vilt: {predictions: {tifa: predictions/tifa_vilt.csv}}
  tifa_git-large: {predictions: {tifa: predictions/tifa_git-large.csv}}
  tifa_ofa-large: {predictions: {tifa: predictions/tifa_ofa-large.csv}}
  tifa_blip2-flant5xl: {predictions: {tifa: predictions/tifa_blip2-flant5xl.csv}}
  tifa_mplug-large: {predictions: {tifa: predictions/tifa_mplug-large.csv}}
