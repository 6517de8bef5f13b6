"""The command line."""

from contract_court.cli.app import main

__all__ = ["main"]
