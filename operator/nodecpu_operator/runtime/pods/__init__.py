"""The one cache of pods."""
