"""Every kind of change, tried on every source column."""
