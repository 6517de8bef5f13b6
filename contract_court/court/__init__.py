"""The use cases, which the command line, Dagster and Python users all call.

    migration -> measurement -> talks -> contract -> gate

`contracts/` and `negotiation/` decide, from values. This package reads the files and runs the simulator
to get those values.
"""

from contract_court.court.court import Court

__all__ = ["Court"]
