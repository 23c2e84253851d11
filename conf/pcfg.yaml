# The neural PCFG of Kim, Dyer and Rush (2019), trained in large batches. Likelihood alone.
decoder: mbr
data:
  min_count: 2
model:
  kind: pcfg
  size: 64
  nonterminals: 30
  preterminals: 60
batch:
  size: 64
optimizer:
  lr: 0.01
  decay: 0.5
trainer:
  max_epochs: 5
  gradient_clip_val: 3.0
