# Clark and Schuler (2024), with their program's settings and behaviour. Likelihood alone.
decoder: viterbi
model:
  kind: paper
  leaky: true
batch:
  size: 2
  equal_length: true
optimizer:
  lr: 1.0e-4
trainer:
  max_epochs: 20
