"""`python -m contract_court`."""

from contract_court.cli import main

main()
