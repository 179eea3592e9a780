"""Facts that only running code on the machine can give."""
