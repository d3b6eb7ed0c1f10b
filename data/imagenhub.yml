# Written by `tastebook example imagenhub`. The data is other people's: keep its credit and licence.
version: 1
title: Judges of alignment and quality on ImagenHub

labels:
  imagenhub: ImagenHub

datasets:
  imagenhub:
    ratings: ratings.csv
    credit: >-
      Three people's ratings, by Ku et al., ImagenHub, ICLR 2024. Scores by Ku et al., VIEScore, ACL 2024.
      Licence: MIT.

models:
  gpt4o: {label: GPT-4o, predictions: {imagenhub: predictions/gpt4o.csv}}
  clipscore: {label: CLIPScore, predictions: {imagenhub: predictions/clipscore.csv}}
  # These two left some images unscored. `missing: intersect` at the top would drop those for every model instead.
  gemini: {label: Gemini, predictions: {imagenhub: predictions/gemini.csv}, missing: tie}
  gpt4v: {label: GPT-4V, predictions: {imagenhub: predictions/gpt4v.csv}, missing: tie}

metrics: [tie_calibrated_accuracy]
