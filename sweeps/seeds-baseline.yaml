# 20 seeds of the 885 categories of Clark and Schuler (2023). For the test corpus, Eve.
# The metric is the likelihood, since a seed must never be chosen by the gold trees.
name: seeds-baseline
project: cgilightning
method: grid
metric:
  name: log_likelihood
  goal: maximize
parameters:
  seed:
    values: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19]
# CORPUS names a file, a folder or a glob. `cgilightning sweep` also takes data.train=PATH.
command:
  - ${env}
  - cgilightning
  - train
  - clark2023
  - data.train=${envvar:CORPUS}
  - out=runs/seeds-baseline
  - ${args_no_hyphens}
