"""Networks that give rule weights."""
