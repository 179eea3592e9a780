"""Why a workload's replicas differ, and what to do about it."""
