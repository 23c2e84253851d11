preset: guided
out: categorial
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
  min_count: 2
  max_vocabulary: null
  spelling_classes: true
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
  kind: guided
  size: 4
  leaky: false
  compose: false
  forward_bias: 0.0
  classes: 8
  nonterminals: 30
  preterminals: 60
guide:
  branching: auto
  taggers: 1
  closed_phrases: true
  primitives: 5
  phrasal_functors: 2
  label_cost: 4.0
  contrast: 0.8
batch:
  size: 128
  equal_length: false
  min_per_epoch: 4
optimizer:
  lr: 0.015
  beta2: 0.99
  warmup_steps: 20
  decay: 0.5
trainer:
  max_epochs: 20
  max_steps: -1
  gradient_clip_val: 5.0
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
