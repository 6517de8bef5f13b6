"""From the application's tables to the warehouse's: the table map, the loaders, and what a sync leaves."""
