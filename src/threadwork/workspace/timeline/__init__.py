"""The signed events of a workspace's channels."""
