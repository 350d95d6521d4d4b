"""Making a spec from a sample. It is done once, by the driver; mappers only apply the result."""
