"""A contract as a document and as files."""
