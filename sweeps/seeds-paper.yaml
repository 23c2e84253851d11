# 20 seeds of the 2,445 categories of Clark and Schuler (2024). For the test corpus, Eve.
# The metric is the likelihood, since a seed must never be chosen by the gold trees.
name: seeds-paper
project: cgilightning
method: grid
metric:
  name: log_likelihood
  goal: maximize
parameters:
  categories.p:
    value: 0.5
  categories.q:
    value: 0.01
  categories.max:
    value: 2500
  seed:
    values: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19]
# CORPUS names a file, a folder or a glob. `cgilightning sweep` also takes data.train=PATH.
command:
  - ${env}
  - cgilightning
  - train
  - paper-fast
  - data.train=${envvar:CORPUS}
  - out=runs/seeds-paper
  - ${args_no_hyphens}
