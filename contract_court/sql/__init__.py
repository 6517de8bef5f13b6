"""SQL as text: names, dialects, lexers and translation."""
