"""Runs a skill in another process: on this machine (`processes`), or on a worker through Temporal.

Both carry one protocol, `messages`. The caller sends a `Request` and gets an `Outcome`. Meanwhile the skill's
`Context` (`contexts`) puts a `Question` for each thing that it reads, and the real one answers (`answers`).
The engine sees an ordinary `Skill`, so retries, timeouts and permits are as for any other.

In Temporal each call is one standalone activity, an *execution*, with Temporal's retries off. A worker
reaches nothing but Temporal and the blobs. Its questions are in the execution's heartbeat, which whichever
server holds the call is watching. An answer is an activity on a task queue of that worker's own, sealed to a
key that lives as long as the call.
"""
