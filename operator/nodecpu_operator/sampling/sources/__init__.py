"""Where processing times and CPU counters come from."""
