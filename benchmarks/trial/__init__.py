"""Random migrations, each judged by Contract Court and by really running it. See docs/accuracy.md."""
