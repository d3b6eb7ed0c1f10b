# Written by `tastebook example tifa`. The data is other people's: keep its credit and licence.
version: 1
title: Text-to-image faithfulness metrics on TIFA

labels:
  tifa: TIFA v1.0

datasets:
  tifa:
    ratings: ratings.csv
    items: items.csv
    credit: >-
      Each rating is the mean of two people's. Ratings and metric scores by Hu et al., 2023, arXiv:2303.11897.
      Licence: Apache-2.0.

metrics: [tie_calibrated_accuracy]

models:
  meteor: {label: METEOR, predictions: {tifa: predictions/meteor.csv}}
  bleu: {label: BLEU, predictions: {tifa: predictions/bleu.csv}}
  rouge: {label: ROUGE, predictions: {tifa: predictions/rouge.csv}}
  spice: {label: SPICE, predictions: {tifa: predictions/spice.csv}}
  clipscore_vitb32: {label: CLIPScore, predictions: {tifa: predictions/clipscore_vitb32.csv}}
  tifa_vilt: {label: TIFA (ViLT), predictions: {tifa: predictions/tifa_vilt.csv}}
  tifa_git-large: {label: TIFA (GIT), predictions: {tifa: predictions/tifa_git-large.csv}}
  tifa_ofa-large: {label: TIFA (OFA), predictions: {tifa: predictions/tifa_ofa-large.csv}}
  tifa_blip2-flant5xl: {label: TIFA (BLIP-2), predictions: {tifa: predictions/tifa_blip2-flant5xl.csv}}
  tifa_mplug-large: {label: TIFA (mPLUG), predictions: {tifa: predictions/tifa_mplug-large.csv}}
