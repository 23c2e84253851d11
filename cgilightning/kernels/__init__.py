"""Compiling, caching, vector lanes and threads. Nothing here knows of grammars."""
