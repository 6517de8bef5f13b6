"""The pages of the app, and every sentence on them."""
