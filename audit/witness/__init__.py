"""Witnesses, by C2SP `tlog-witness`: the server that an auditor runs, and the store's side of it."""
