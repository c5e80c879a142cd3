- id: backcheck
  name: Audit backtests
  description: Runs backtests in a sandbox, and fails if one has a fault or cannot be cleared.
  entry: backcheck audit --verdict-only
  args: [.]
  language: python
  types_or: [python, jupyter]
  # A changed module can spoil a backtest in another file, so the changed files are not what is audited.
  pass_filenames: false
