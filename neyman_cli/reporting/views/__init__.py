"""For each kind of result, its words, tables and charts."""
