# Appendix A of Clark and Schuler (2024): larger sets, at their best p and q. For Adam.
name: grid-budgets
project: cgilightning
method: grid
metric:
  name: rh
  goal: maximize
parameters:
  categories.p:
    value: 0.5
  categories.q:
    value: 0.01
  categories.max:
    values: [2500, 5000, 7500]
# CORPUS names a file, a folder or a glob. `cgilightning sweep` also takes data.train=PATH.
command:
  - ${env}
  - cgilightning
  - train
  - paper-fast
  - data.train=${envvar:CORPUS}
  - out=runs/grid-budgets
  - ${args_no_hyphens}
