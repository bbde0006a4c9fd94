"""Registers agents on the runtime."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path

from threadwork.access.access import Services
from threadwork.features.agents.agent_config import back_agents
from threadwork.features.agents.agents import Agents
from threadwork.features.agents.leases import Leases
from threadwork.features.agents.service import LeaseService
from threadwork.runtime.dispatch.answers import Answers
from threadwork.runtime.dispatch.dispatcher import Dispatcher
from threadwork.runtime.hooks import Hooks
from threadwork.runtime.runs.starts import Starts
from threadwork.runtime.storage import Storage
from threadwork.workflows.agent_settings import Agent
from threadwork.workflows.triggers.triggers import Triggers


def install(
    storage: Storage,
    hooks: Hooks,
    services: Services,
    starts: Starts,
    dispatcher: Dispatcher,
    answers: Answers,
    triggers: Triggers,
    settings: Mapping[str, Agent],
    settings_file: Path | None,
) -> None:
    agents, leases = Agents(storage, hooks, starts, dispatcher, answers, triggers), Leases(storage.db)
    agents.register(hooks)
    hooks.begin_work.append(partial(back_agents, storage, agents, hooks.skills, settings, settings_file))
    hooks.clock_set_back.append(leases.rewind)
    services["leases"] = lambda access: LeaseService(access, agents, leases)
