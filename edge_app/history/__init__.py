"""The event history: what happened, with a snapshot, and how many came by each hour."""
