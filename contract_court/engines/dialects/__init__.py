"""What SQL means in each warehouse, where sqlglot carries over only its spelling."""
