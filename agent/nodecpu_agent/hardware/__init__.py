"""Facts read from /proc and /sys, of this machine or of a captured one."""
