# The default with more taggers, more self-training by several networks, and a larger grammar.
preset: guided
model:
  classes: 96
guide:
  taggers: 16
  tagger_epochs: 40
  rounds: 4
  networks: 2
  primitives: 36
  phrasal_functors: 40
trainer:
  max_epochs: 10
