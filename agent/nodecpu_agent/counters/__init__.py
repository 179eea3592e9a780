"""Each pod's CPU counters, from the cgroup tree."""
