"""Runs skills on `threadwork worker` processes, through Temporal.

Each call is one standalone activity, an *execution*, with Temporal's retries off. The engine sees only a
`RemoteSkill`, so retries, timeouts and permits are as for any skill.

A worker reaches nothing but Temporal and the blobs. What its skill needs of the store, it puts as a
*question* in the execution's heartbeat, which whichever server holds the call is watching. The *answer* is
an activity on a task queue of that worker's own, sealed to a key that lives as long as the call.
"""
