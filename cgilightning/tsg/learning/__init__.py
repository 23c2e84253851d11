"""Learning refinements and fragments from trees."""
