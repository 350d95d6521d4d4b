"""Tables of many files: Delta Lake, Iceberg and folders. Only the driver loads this package."""
