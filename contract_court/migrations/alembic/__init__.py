"""Alembic revisions as SQL, read from their syntax trees and never run."""
