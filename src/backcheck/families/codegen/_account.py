"""The account that every coding task starts with: QuantCode-Bench's."""

CASH = 10_000
COMMISSION = 0.001
