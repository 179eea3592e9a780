"""Finds the pods that are slow, and says why."""
