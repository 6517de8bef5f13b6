"""Migration files as statements and hints."""
