"""Users' files in and out: the only place that knows how people save data."""
