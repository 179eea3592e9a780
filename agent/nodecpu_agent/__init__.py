"""Measures one node, publishes its profile and serves its pods' CPU counters."""
