"""Monitors, each as a target: the pods that it selects, its detector, and what should be said of them."""
