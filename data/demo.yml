# The demo. Its tables are simulated from a seed when it is built, and written beside a copy of this file.
version: 1
title: tastebook demo on simulated data
description: >-
  Every person, image and model here is simulated. Each model was given a strength or a fault on
  purpose, so that you can see how the report brings it out.
simulated: true
focus: personal_taste
gallery: true  # the pictures are drawn from each image's simulated features

labels:
  simulated_ratings: SimRatings
  simulated_pairs: SimPairs
  simulated_arena: SimArena
  simulated_votes: SimVotes
  art_experience: art experience
  generator:
    quick_sketcher: Quick sketcher
    careful_painter: Careful painter
    bold_colourist: Bold colourist
    tuned_for_vivid: Tuned for vivid

datasets:
  simulated_ratings:
    ratings: ratings.parquet
    users: users.csv
    items: items.csv
    embeddings: embeddings.parquet
    credit: Simulated in the shape of the PAM∃LA benchmark; no real person gave these ratings.
    attributes:
      age: {bands: [30, 40, 55]}
  simulated_pairs:
    pairs: pairs.csv
    items: pair_items.csv
    tie_threshold: validation
    credit: Simulated in the shape of Pick-a-Pic, with users and prompts shared between pairs.
    generators:
      tuned_for_vivid: {optimised_for: likes_vivid}
  simulated_arena:
    pairs: arena.csv
    credit: Simulated anonymous votes on other images.

models:
  personal_taste:
    label: PersonalNet
    description: Learns each user, but fails those aged 55 and over.
    predictions: {simulated_ratings: personal_taste.parquet}
  demographics_only:
    label: GroupNet
    description: Knows the taste of a user's group, and nothing of the user.
    predictions: {simulated_ratings: demographics_only.parquet}
  crowd_taste:
    label: CrowdScore
    description: Predicts what people like on average.
    logits: true
    predictions:
      simulated_ratings: crowd_taste.csv
      simulated_pairs: crowd_taste_pairs.csv
      simulated_arena: crowd_taste_arena.csv
  likes_vivid:
    label: VividScore
    description: Overrates vivid images, and one generator was tuned to please it.
    predictions:
      simulated_ratings: likes_vivid.csv
      simulated_pairs: likes_vivid_pairs.csv
      simulated_arena: likes_vivid_arena.csv
  good_only_at_home:
    label: PairNet
    description: Good only on the pairs of the data set that it was trained on.
    trained_on: [simulated_pairs]
    predictions:
      simulated_pairs: good_only_at_home_pairs.csv
      simulated_arena: good_only_at_home_arena.csv
  first_place_judge:
    label: SimJudge
    description: Gives verdicts, and leans toward the image shown first.
    predictions:
      simulated_pairs: first_place_judge_pairs.csv
      simulated_arena: first_place_judge_arena.csv
  ridge:
    label: Ridge

# The test images are not in train, so consensus and gaussian would report that they cannot run.
baselines: [ridge]

# A chapter of the study's own. `tastebook chapter ensemble` makes this copy of a recipe.
own_chapters:
  ensemble: ensemble.ipynb

suites:
  simulated_votes: [simulated_pairs, simulated_arena]

tables:
  ablation:
    caption: What knowing the user adds.
    models: [crowd_taste, demographics_only, personal_taste]
    reference: crowd_taste
    datasets: [simulated_ratings]
    levels: [user]
    metrics: [srocc, plcc]
    sd: true
    difference: true
