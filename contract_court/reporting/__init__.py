"""A result as terminal text, Markdown, HTML or JSON."""
