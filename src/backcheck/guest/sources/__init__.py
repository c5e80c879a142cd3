"""This package serves prices to a script inside the sandbox, through files and through yfinance."""
