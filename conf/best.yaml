# The default with more taggers, more word classes and longer training.
preset: guided
model:
  classes: 128
guide:
  taggers: 24
  contrast: 0.9
trainer:
  max_epochs: 20
