"""Reading evaluation sets, and finding their items in documents."""
