"""The gate: whether a measured change may ship today."""
