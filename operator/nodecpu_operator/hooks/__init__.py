"""The chart's one-off pods."""
