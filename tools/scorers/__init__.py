"""Scores `nodecpu replay` on simulated recordings whose answers are known."""
