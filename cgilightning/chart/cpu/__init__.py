"""The tuned CPU kernels. Tests hold them equal to the reference recurrence."""
