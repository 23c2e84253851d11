"""Tables, in which one column holds the sentences."""
