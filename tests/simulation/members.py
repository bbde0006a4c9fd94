"""What members do in a simulation, and what they were told had been done."""

from collections import Counter

from simulation.random_workflows import AGENT, EVENTS, PEOPLE

from threadwork.core.naming import listed
from threadwork.errors import ClosedError, ConflictError, ForbiddenError, InvalidError, StoreError
from threadwork.schemas.views import Failure

MAX_LIVE_RUNS = 6
REFUSALS = (ClosedError, ConflictError, ForbiddenError, InvalidError, StoreError)


class Members:
    def __init__(self, simulation):
        self.simulation, self.random = simulation, simulation.random
        self.acknowledged_runs, self.acknowledged_answers = set(), set()
        self.events_sent = set()

    def act(self, process):
        db, random, owner = process.wiring.db, self.random, process.host.operator()
        live = db.column("SELECT id FROM runs WHERE ended_at_ms IS NULL ORDER BY number")
        ended = db.column("SELECT id FROM runs WHERE ended_at_ms IS NOT NULL ORDER BY number")
        tasks = db.all("SELECT id, kind, run, step FROM tasks ORDER BY number DESC LIMIT 4")
        name = random.choice([*self.simulation.workflows])
        acts = [lambda: self.start(owner, name)] * 4 * (len(live) < MAX_LIVE_RUNS)
        if tasks:
            acts += [lambda: self.answer(process, *random.choice(tasks), random.choice(PEOPLE))] * 5
        if live:
            acts += [lambda: owner.runs.send(random.choice(live), random.choice(EVENTS))] * 2
            acts += [lambda: owner.runs.cancel(random.choice(live), undo=random.random() < 0.5)]
        if ended and len(live) < MAX_LIVE_RUNS:
            acts += [lambda: owner.runs.retry(random.choice(ended))]
        if random.random() < 0.3:
            acts += [lambda: owner.workflows.pause(name), *[lambda: owner.workflows.unpause(name)] * 3]
        self.attempt(random.choice(acts)())

    def attempt(self, act):
        async def attempt():
            try:
                await act
            except REFUSALS as error:
                self.simulation.note("refused:", error)

        self.simulation.note(act.__qualname__, *(v for v in act.cr_frame.f_locals.values() if type(v) is str))
        self.simulation.spawn(attempt())

    async def start(self, owner, name):
        on = self.simulation.workflows[name].get("trigger", {}).get("on")
        if on == "webhook":
            delivery = f"{name}-{self.random.randrange(12)}"
            run = (await owner.workflows.deliver(name, {"delivery": delivery}, delivery_id=delivery)).run_id
        elif on == "message_posted":
            await owner.channels.post("general", "Go on")
            return
        else:
            run = (await owner.runs.start(name)).id
        if run is not None:
            self.acknowledged_runs.add(run)

    async def answer(self, process, task, kind, run, step, person):
        random, host = self.random, process.host
        if kind == "uncertain":
            outcome = random.choice(["done", "retry", "fail"])
            await host.operator().runs.resolve(run, step_name(process, run, step), outcome)
            return
        if kind == "approval":
            await host.operator(person).tasks.decide(task, random.random() < 0.8)
        elif random.random() < 0.8:
            await host.operator(AGENT).tasks.reply(task, "key", output={})
        else:
            await host.operator(AGENT).tasks.reply(task, "key", failure=Failure("gave_up"))
        self.acknowledged_answers.add(task)

    async def stop_the_triggers(self, process):
        workflows = process.host.operator().workflows
        for name, workflow in self.simulation.workflows.items():
            await workflows.unpause(name)
            if "trigger" in workflow:
                await workflows.deactivate(name)

    def help(self, process):
        """Does one thing that a run waits for. False if there is none."""
        wiring, owner = process.wiring, process.host.operator()
        if task := wiring.db.one(
            "SELECT tasks.id, kind, run, step, name FROM tasks"
            " JOIN task_members ON task = tasks.number"
            " JOIN (SELECT id, name FROM members) AS m ON m.id = member"
            " WHERE pending = 1 ORDER BY tasks.number, name"
        ):
            self.attempt(self.answer(process, *task))
            return True
        for run, step in wiring.db.all(
            "SELECT runs.id, step FROM idempotency_keys JOIN runs ON number = run"
            " WHERE state = 'undo_failed' ORDER BY number, step"
        ):
            outcome = self.random.choice(["done", "fail"])
            self.attempt(owner.runs.resolve(run, step_name(process, run, step), outcome))
            return True
        with wiring.reading():
            for number in wiring.db.column(
                "SELECT number FROM runs WHERE ended_at_ms IS NULL ORDER BY number"
            ):
                run = wiring.runs.get(number)
                awaited = [name for name, steps in run.state.listeners.items() if steps]
                for name in awaited or ["go"] * (run.state.state is not None):
                    if (sent := (number, run.chain.length, name)) not in self.events_sent:
                        self.events_sent |= {sent, (number, run.chain.length + 1, name)}
                        self.attempt(owner.runs.send(run.id, name))
                        return True
        return False

    async def stuck(self, process):
        lines = []
        for run in (await process.host.operator().runs.find(status="unfinished")).items:
            lines.append(f"  {run.id} of {run.workflow} (parent {run.parent}) is {run.status}")
            lines += (
                f"    {step.id} is {step.status} for {step.waiting_for}"
                for step in run.steps
                if step.waiting_for or step.status in ("running", "waiting")
            )
        return "\n".join(
            lines
            + [
                f"  {table} {row}"
                for table in ("claims", "permits", "backlog", "key_waits")
                for row in process.wiring.db.all(f"SELECT * FROM {table}")
            ]
        )

    def lost_or_doubled(self, process):
        wiring, db = process.wiring, process.wiring.db
        for run in self.acknowledged_runs.difference(db.column("SELECT id FROM runs")):
            yield f"the start of run {run} was acknowledged, and is lost"
        answered = db.column("SELECT id FROM tasks JOIN answers ON task = tasks.number WHERE counts = 1")
        for task in self.acknowledged_answers.difference(answered):
            yield f"an answer to {task} was acknowledged, and is lost"
        for row in db.all("SELECT run, step, resource FROM permits"):
            yield f"every run has ended, and the permit {row} is still out"
        sources, keyed = Counter(), Counter()
        with wiring.reading():
            for run in map(wiring.runs.get, db.column("SELECT number FROM runs")):
                trigger = run.state.trigger
                source = trigger.get("delivery") or trigger["message_id"]
                if source and run.row.parent is None and run.row.retry_of is None:
                    sources[run.version.name, source] += 1
                for step in run.state.steps:
                    work = run.core.node(step).work
                    if step.key and step.phase == "succeeded" and not step.source:
                        keyed[work.action, work.subject, step.key] += 1
        yield from (f"{source} started {runs} runs" for source, runs in sources.items() if runs > 1)
        yield from (f"{calls} calls stand under the key {key}" for key, calls in keyed.items() if calls > 1)


def step_name(process, run, number):
    with process.wiring.reading():
        steps = listed(process.wiring.runs.find(run).core)
    return next(name for name, step in steps.items() if step.number == number)
