"""The sandbox protocol, its engines, and the readers of sources."""
