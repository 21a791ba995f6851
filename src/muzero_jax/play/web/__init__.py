"""The local page: its routes, the run behind them, and its static files."""
