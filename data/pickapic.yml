# Written by `tastebook example pickapic`. The data is other people's: keep its credit and licence.
version: 1
title: Reward models on Pick-a-Pic

labels:
  pickapic: Pick-a-Pic

datasets:
  pickapic:
    pairs: pairs.csv
    credit: >-
      The 500 pairs of Pick-a-Pic v1 validation_unique, by Kirstain et al., 2023, arXiv:2305.01569; no licence statement
      was found for the data. Scores from MJ-Bench, by Chen et al., 2024, arXiv:2407.04842. Licence: MIT.

models:
  pickscore: {label: PickScore, predictions: {pickapic: predictions/pickscore.csv}, trained_on: [pickapic]}
  hps_v2_1: {label: HPS v2.1, predictions: {pickapic: predictions/hps_v2_1.csv}}
  imagereward: {label: ImageReward, predictions: {pickapic: predictions/imagereward.csv}}
  clip_h: {label: CLIP ViT-H, predictions: {pickapic: predictions/clip_h.csv}}
  clip_b32: {label: CLIP ViT-B/32, predictions: {pickapic: predictions/clip_b32.csv}}
  blip: {label: BLIP, predictions: {pickapic: predictions/blip.csv}}
