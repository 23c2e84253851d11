# The default with more taggers and self-training, and a larger grammar that keeps closer to them.
preset: guided
guide:
  taggers: 16
  tagger_epochs: 40
  rounds: 3
  networks: 2
  primitives: 36
  phrasal_functors: 40
  label_cost: 1.5
  contrast: 0.9
  margin: 1.0
optimizer:
  lr: 0.025
trainer:
  max_epochs: 14
