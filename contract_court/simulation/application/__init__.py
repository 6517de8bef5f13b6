"""A migration of an application's database: rehearsed there, and landed in the warehouse."""
