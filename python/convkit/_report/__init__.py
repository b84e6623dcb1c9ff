"""One self-contained page from results files."""
