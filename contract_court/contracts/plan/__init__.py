"""The expand and retire migrations of a contract, and their proof."""
