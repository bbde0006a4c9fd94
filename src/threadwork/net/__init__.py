"""How anything leaves for another system: secrets, the egress guard, retries, breakers and dead letters.

This layer holds the rules and the rows. `runtime.outbox` moves them through the commit loop.
"""
