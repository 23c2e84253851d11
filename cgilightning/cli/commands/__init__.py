"""A module for each command, listed in `main.COMMANDS`."""
