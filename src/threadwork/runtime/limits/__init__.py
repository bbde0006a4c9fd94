"""What a step may have to wait for: permits, idempotency keys and rates."""
