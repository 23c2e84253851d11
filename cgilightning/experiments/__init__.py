"""Many runs at once: sweeps that make them, and the report that compares them."""
