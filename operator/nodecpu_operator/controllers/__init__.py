"""Everything that writes to the API server. Each compares what should be with what is, and writes the difference."""
