"""The network that reads those features: fitted across languages, then adapted to one text."""
