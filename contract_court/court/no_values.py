"""The variable that stands for `--no-values` where there is no command line."""

import os

from contract_court.settings.load import PREFIX

_OFF = ("", "0", "false", "f", "no", "n", "off")


def values_allowed() -> bool:
    return os.environ.get(f"{PREFIX}NO_VALUES", "").strip().lower() in _OFF
