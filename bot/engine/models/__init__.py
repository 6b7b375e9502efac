"""Model providers. Their types go no further than this package."""
