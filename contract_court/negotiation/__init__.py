"""Needs, the referee, and the agents that bargain."""
