# The default: a categorial grammar trained on trees made from the statistics of the text.
decoder: mbr
data:
  min_count: 2
  spelling_classes: true
model:
  kind: guided
batch:
  size: null  # 128, or more for a large corpus
  min_per_epoch: 100
optimizer:
  lr: 0.015
  beta2: 0.99
  warmup_steps: 20
  decay: 0.5
trainer:
  max_epochs: null  # 6, or fewer for a large corpus
language_model:
  members: 2
