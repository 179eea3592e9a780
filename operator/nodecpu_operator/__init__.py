"""Turns profiles into node labels, and processing times into verdicts."""
