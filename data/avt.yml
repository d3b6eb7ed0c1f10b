# Written by `tastebook example avt`. The data is other people's: keep its credit and licence.
version: 1
title: Image appeal on the AVT generated photos

datasets:
  avt:
    ratings: ratings.csv
    items: items.csv
    credit: >-
      Ratings and model scores by Göring, Ramachandra Rao, Merten and Raake, "Analysis of Appeal for realistic
      AI-generated Photos", IEEE Access, 2023. Licence: GPL-3.0.

models:
  brisque: {predictions: {avt: predictions/brisque.csv}, lower_is_better: true}
  dbcnn: {predictions: {avt: predictions/dbcnn.csv}}
  ilniqe: {predictions: {avt: predictions/ilniqe.csv}, lower_is_better: true}
  maniqa: {predictions: {avt: predictions/maniqa.csv}}
  musiq: {predictions: {avt: predictions/musiq.csv}}
  niqe: {predictions: {avt: predictions/niqe.csv}, lower_is_better: true}
  nima_appeal: {predictions: {avt: predictions/nima_appeal.csv}}
  nima_quality: {predictions: {avt: predictions/nima_quality.csv}}
