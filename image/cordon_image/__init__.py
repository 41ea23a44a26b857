"""The image pipeline: bootstrap or unpack, finish, scan, smoke-test, store, promote."""
