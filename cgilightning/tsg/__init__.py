"""Latent annotations and tree substitution grammars."""
