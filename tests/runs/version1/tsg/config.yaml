data:
  train:
  - toy.trees
  format: auto
  encoding: utf-8
  tokenize: false
  drop_punctuation: false
  speakers: []
  split_clitics: false
  morphemes: false
  tag_map: null
  hide_tags: false
  function_tags: false
cycles: 2
seed: 0
fragment_rules: 3
constraints: 40
least_uses: 1.5
merge: 0.5
dropout: 0.12
iterations: 20
refits: 8
smoothing:
  rule_share: 0.015
  rule_prior: 2.0
  row_prior: 0.2
  word_share: 0.03
  word_prior: 3.0
  rule_credit: 0.3
