"""Each command's options, declared once. They import no numerical library."""
