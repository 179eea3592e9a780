"""Turns profiles into node labels."""
