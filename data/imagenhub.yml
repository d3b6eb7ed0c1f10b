# Written by `tastebook example imagenhub`. The data is other people's: keep its credit and licence.
version: 1
title: Judges of alignment and quality on ImagenHub

datasets:
  imagenhub:
    ratings: ratings.csv
    credit: >-
      Three people's ratings, by Ku et al., ImagenHub, ICLR 2024. Scores by Ku et al., VIEScore, ACL 2024.
      Licence: MIT.

models:
  gpt4o: {predictions: {imagenhub: predictions/gpt4o.csv}}
  clipscore: {predictions: {imagenhub: predictions/clipscore.csv}}
# Two more judges left some images unscored. To compare all four on the images that they share, uncomment these lines.
#  gemini: {predictions: {imagenhub: predictions/gemini.csv}}
#  gpt4v: {predictions: {imagenhub: predictions/gpt4v.csv}}
#missing: intersect
