"""The study file, the readers, and the alignment of predictions with human judgements."""
