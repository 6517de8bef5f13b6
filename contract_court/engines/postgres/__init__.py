"""A throwaway PostgreSQL, on which migrations and models run as they are written."""
