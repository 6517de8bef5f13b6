"""Hands one message to Apprise. An address holds passwords, so no error or log may repeat it."""

import logging
import os

from contract_court.errors import CourtError


def deliver(variable: str, title: str, body: str) -> None:
    """Send to the address in this environment variable. Raises `CourtError` if it didn't arrive."""
    address = os.environ.get(variable, "").strip()
    if not address:
        raise CourtError(f"The variable {variable} is not set", remedy="Set it where Dagster's sensors run.")
    try:
        import apprise
    except ImportError as error:
        raise CourtError(
            "Notices need the `notify` extra, which is not installed",
            remedy='In a clone of Contract Court, run: pip install ".[notify]"',
        ) from error
    # Apprise's own warnings quote hosts, mailboxes and replies.
    logging.getLogger("apprise").disabled = True
    sender = apprise.Apprise()
    if not sender.add(address) or len(sender) != 1:
        raise CourtError(
            f"The variable {variable} does not hold one address that Apprise knows",
            remedy="Give each address a variable of its own. See docs/notices.md.",
        )
    if not sender.notify(body=body, title=title, body_format=apprise.NotifyFormat.TEXT):
        raise CourtError(
            f"The service in {variable} could not be reached, or refused the message",
            remedy="Check the address and the service.",
        )
