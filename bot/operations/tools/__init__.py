"""The tools that come with Threadwork, among them those with which a model calls an operation."""
