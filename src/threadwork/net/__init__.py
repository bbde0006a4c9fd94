"""How anything leaves for another system: secrets, the egress guard, retries, breakers and dead letters.

This layer holds the rules and the rows. `runtime.outbound` moves them through the commit loop.
"""
