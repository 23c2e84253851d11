"""What a TSG consists of: a backbone, fragments, refinements and a lexicon."""
