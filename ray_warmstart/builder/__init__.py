"""Building experience by training on a folder of tables, an OpenML suite or any other task."""
