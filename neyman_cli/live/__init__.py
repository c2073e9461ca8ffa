"""A running experiment, kept in a folder of flat files.

The files are the only truth: `replay` rebuilds the `ledger` from them, and the `index` merely saves doing so on each
call. `assigning` and `recording` load no numerical library unless they read a table or open a policy's batch.
"""
