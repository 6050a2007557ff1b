"""Whether two specs mean the same and, if they do not, where and why an answer goes wrong."""
