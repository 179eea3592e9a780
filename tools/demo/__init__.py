"""`make demo`: nodecpu on a throwaway control plane, with one node that is truly slower than the other."""
