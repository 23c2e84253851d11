preset: pcfg
out: pcfg
seed: 0
restarts: 1
decoder: mbr
threads: null
checkpoint_seconds: 60.0
data:
  format: auto
  encoding: utf-8
  tokenize: false
  drop_punctuation: false
  speakers: []
  split_clitics: false
  morphemes: false
  train:
  - toy.trees
  valid: []
  test: []
  min_count: 1
  max_vocabulary: null
  spelling_classes: false
  max_length: 150
categories:
  p: null
  q: null
  max: null
  threshold: null
  primitives: null
  depth: null
  file: null
model:
  kind: pcfg
  size: 4
  leaky: false
  compose: false
  forward_bias: 0.0
  classes: 64
  nonterminals: 3
  preterminals: 5
guide:
  branching: auto
  taggers: 8
  closed_phrases: true
  primitives: 35
  phrasal_functors: 7
  label_cost: 4.0
  contrast: 0.8
batch:
  size: 8
  equal_length: false
  min_per_epoch: 1
optimizer:
  lr: 0.01
  beta2: 0.999
  warmup_steps: 0
  decay: 0.5
trainer:
  max_epochs: 20
  max_steps: -1
  gradient_clip_val: 3.0
  accelerator: cpu
  devices: 1
  num_nodes: 1
  enable_progress_bar: true
wandb:
  mode: disabled
  project: cgilightning
  entity: null
  group: null
  name: null
