"""From the network's beliefs to AB derivations with named, refined categories."""
