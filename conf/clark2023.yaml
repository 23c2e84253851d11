# The categories of Clark and Schuler (2023), trained as in paper-fast. Likelihood alone.
# Their forward bias is off, since it favours a side: set model.forward_bias to try it.
preset: paper-fast
categories:
  primitives: 3
  depth: 2
