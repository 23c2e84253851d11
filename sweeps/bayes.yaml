# A Bayesian search over p and q, for `wandb agent` only. For the tuning corpus, Adam.
name: bayes
project: cgilightning
method: bayes
run_cap: 40
metric:
  name: rh
  goal: maximize
parameters:
  categories.p:
    distribution: uniform
    min: 0.1
    max: 0.9
  categories.q:
    distribution: log_uniform_values
    min: 0.002
    max: 0.9
  categories.max:
    value: 2500
# CORPUS names a file, a folder or a glob. `cgilightning sweep` also takes data.train=PATH.
command:
  - ${env}
  - cgilightning
  - train
  - paper-fast
  - data.train=${envvar:CORPUS}
  - out=runs/bayes
  - ${args_no_hyphens}
