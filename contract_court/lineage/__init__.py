"""What each model reads, and edits scoped by that."""
