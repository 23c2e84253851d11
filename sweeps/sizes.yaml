# A learning curve: the default preset on nested samples of a corpus, with one test set.
name: sizes
project: cgilightning
method: grid
parameters:
  data.sample:
    values: [500, 1000, 2000, 4000, 8000]
  data.hold_out:
    value: 0.1
  seed:
    values: [0, 1, 2]
# CORPUS names a file, a folder or a glob. `cgilightning sweep` also takes data.train=PATH.
command:
  - ${env}
  - cgilightning
  - train
  - guided
  - data.train=${envvar:CORPUS}
  - out=runs/sizes
  - ${args_no_hyphens}
