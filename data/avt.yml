# Written by `tastebook example avt`. The data is other people's: keep its credit and licence.
version: 1
title: Image appeal on the AVT generated photos

labels:
  avt: AVT

datasets:
  avt:
    ratings: ratings.csv
    items: items.csv
    credit: >-
      Ratings and model scores by Göring, Ramachandra Rao, Merten and Raake, "Analysis of Appeal for realistic
      AI-generated Photos", IEEE Access, 2023. Licence: GPL-3.0.

models:
  brisque: {label: BRISQUE, predictions: {avt: predictions/brisque.csv}, lower_is_better: true}
  dbcnn: {label: DBCNN, predictions: {avt: predictions/dbcnn.csv}}
  ilniqe: {label: IL-NIQE, predictions: {avt: predictions/ilniqe.csv}, lower_is_better: true}
  maniqa: {label: MANIQA, predictions: {avt: predictions/maniqa.csv}}
  musiq: {label: MUSIQ, predictions: {avt: predictions/musiq.csv}}
  niqe: {label: NIQE, predictions: {avt: predictions/niqe.csv}, lower_is_better: true}
  nima_appeal: {label: NIMA appeal, predictions: {avt: predictions/nima_appeal.csv}}
  nima_quality: {label: NIMA quality, predictions: {avt: predictions/nima_quality.csv}}
