preset: guided
out: language_model
seed: 0
threads: null
data:
  format: auto
  encoding: utf-8
  tokenize: false
  drop_punctuation: false
  speakers: []
  split_clitics: false
  morphemes: false
  column: null
  tag_column: null
  split_sentences: false
  language: null
  characters: false
  train:
  - toy
  valid: []
  test: []
  sample: null
  hold_out: null
  min_count: 2
  max_vocabulary: null
  spelling_classes: true
  max_length: 150
  known_trees: []
  lexicon: null
  gold_labels: []
wandb:
  mode: disabled
  project: cgilightning
  entity: null
  group: null
  name: null
restarts: 1
keep_best_epoch: false
decoder: mbr
checkpoint_seconds: 60.0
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
  spelling: false
  classes: 8
guide:
  kind: auto
  contrast: 0.8
  margin: 0.0
  label_cost: 4.0
  primitives: 5
  phrasal_functors: 2
  branching: auto
  taggers: 1
  tagger_epochs: 25
  closed_phrases: true
  rounds: 2
  networks: 1
  weights: null
objective:
  kind: likelihood
batch:
  size: 128
  equal_length: false
  min_per_epoch: 100
optimizer:
  lr: 0.015
  beta2: 0.99
  warmup_steps: 20
  decay: 0.5
trainer:
  max_epochs: 6
  max_steps: -1
  gradient_clip_val: 5.0
  accelerator: auto
  devices: 1
  num_nodes: 1
  enable_progress_bar: true
language_model:
  members: 2
  categories: 600
  passes: 8
  free_passes: 0
