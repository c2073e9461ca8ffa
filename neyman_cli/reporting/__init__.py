"""Results as people and programs read them: views, and a writer for each format."""
