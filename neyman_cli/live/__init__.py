"""A running experiment, kept in a folder of flat files.

The files are the only truth: `replay` rebuilds the `ledger` from them, and the `index` merely saves doing so on each
call. A call for a few units loads no numerical library, unless it opens a batch.
"""
