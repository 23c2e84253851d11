# The default with more and better taggers, more word classes and longer training.
preset: guided
model:
  classes: 128
guide:
  taggers: 20
  tagger_epochs: 100
  label_cost: 5
  contrast: 0.95
trainer:
  max_epochs: 26
