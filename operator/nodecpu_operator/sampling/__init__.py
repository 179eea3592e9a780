"""Reads agents, pods and Prometheus, and turns their running totals into windows."""
