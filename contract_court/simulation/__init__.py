"""The passes, and what they show."""
