"""A run's language model: its grammar's categories, each split into many more refinements."""
