"""`check --base`: what the base branch agreed binds a pull request."""
