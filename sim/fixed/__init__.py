"""Which bits each stage produces, in plain integers."""
