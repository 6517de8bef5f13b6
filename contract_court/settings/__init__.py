"""Settings from flags, the environment and court.yml."""
