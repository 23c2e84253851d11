"""The report: from runs to results, to tables and charts, to files."""
