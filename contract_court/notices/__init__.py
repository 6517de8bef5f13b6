"""Sends the teams their notices, once each. Needs the `notify` extra."""
