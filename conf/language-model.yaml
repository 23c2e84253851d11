# The default, with a larger language model: the same parses, and better probabilities.
preset: guided
language_model:
  members: 10
  categories: 24000
  passes: 32
  free_passes: 2
