"""What every part of the operator stands on: the Lease, the caches, the queue and the budgets."""
