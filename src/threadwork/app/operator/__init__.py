"""What only the operator may do, since it covers every workspace of the store."""
