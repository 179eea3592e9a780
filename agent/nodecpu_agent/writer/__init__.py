"""Writes this node's NodeCpuProfile, through a light client of the API server."""
