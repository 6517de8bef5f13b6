"""The use cases of the app: results that are kept until their inputs change, and decisions made on them."""
