# Written by `tastebook example pickapic`. The data is other people's: keep its credit and licence.
version: 1
title: Reward models on Pick-a-Pic
description: >-
  People chose between two generated images of one prompt. The study uses only a validation split of the full Pick-a-Pic data
  set. PickScore was trained on other pairs from that data set.

labels:
  pickapic: Pick-a-Pic

datasets:
  pickapic:
    pairs: pairs.csv
    credit: >-
      The 500 pairs are the validation_unique split of Pick-a-Pic v1, by Kirstain et al., 2023, arXiv:2305.01569. No
      licence was found for them. The models' scores are from MJ-Bench, by Chen et al., 2024, arXiv:2407.04842, and have
      the MIT licence.

models:
  pickscore: {label: PickScore, predictions: {pickapic: predictions/pickscore.csv}, trained_on: [pickapic]}
  hps_v2_1: {label: HPS v2.1, predictions: {pickapic: predictions/hps_v2_1.csv}}
  imagereward: {label: ImageReward, predictions: {pickapic: predictions/imagereward.csv}}
  clip_h: {label: CLIP ViT-H, predictions: {pickapic: predictions/clip_h.csv}}
  clip_b32: {label: CLIP ViT-B/32, predictions: {pickapic: predictions/clip_b32.csv}}
  blip: {label: BLIP, predictions: {pickapic: predictions/blip.csv}}
