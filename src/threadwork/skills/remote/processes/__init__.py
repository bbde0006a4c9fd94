"""Runs the skills of Python modules in processes of their own, on this machine.

The engine imports none of their code. A fork server does, once for each version of the files, and forks a
process when a skill needs one. The calls of an `async` skill share a process. A running call of a plain
function has one to itself, since nothing less than a process can be killed.

In the engine: `modules`, `pool` and `forks`. Outside it: `fork_server` and `child`.
"""
