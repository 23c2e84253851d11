# Appendix A of Clark and Schuler (2024): p, at q = 0.5. For the tuning corpus, Adam.
name: grid-p
project: cgilightning
method: grid
metric:
  name: rh
  goal: maximize
parameters:
  categories.p:
    values: [0.001, 0.01, 0.1, 0.2, 0.5, 0.8, 0.9, 0.99, 0.999]
  categories.q:
    value: 0.5
  categories.max:
    values: [100, 1000, 2500]
# CORPUS names a file, a folder or a glob. `cgilightning sweep` also takes data.train=PATH.
command:
  - ${env}
  - cgilightning
  - train
  - paper-fast
  - data.train=${envvar:CORPUS}
  - out=runs/grid-p
  - ${args_no_hyphens}
