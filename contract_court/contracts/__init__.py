"""The contract document, its store, the two-step plan and the gate."""
