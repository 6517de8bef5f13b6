"""Each kind of result as a document, for the terminal and for Markdown."""
