"""The moves of the alias, and the evidence behind them."""
