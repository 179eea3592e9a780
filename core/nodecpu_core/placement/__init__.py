"""Where a workload's pods could run, and the node affinity that evens them out. It reads nothing itself."""
