# The paper's model as a proper distribution, trained in large batches. Likelihood alone.
decoder: viterbi
data:
  min_count: 2
model:
  kind: paper
  compose: true
batch:
  size: null  # 128, or more for a large corpus
optimizer:
  lr: 0.01
  decay: 0.5
trainer:
  max_epochs: 8
