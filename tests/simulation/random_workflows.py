"""Random workflows in all three formats. Few skills, keys and resources, so that runs meet."""

from itertools import count

SKILLS = ("a", "b", "c")
EVENTS = ("go", "stop")
PEOPLE = ("ana", "bo", "cy")
AGENT = "bot"


class Author:
    def __init__(self, random, children):
        self.random, self.children, self.numbers = random, children, count()
        self.greedy = self.chance(0.3)
        """Holds one thing while it waits for another, with no timeout to end that."""

    def chance(self, share):
        return self.random.random() < share

    def one_of(self, *choices):
        return self.random.choice(choices)

    def span(self):
        return self.one_of("1s", "5s", "30s", "2m", "10m")

    def workflow(self, name, *, triggered):
        body = self.one_of(self.steps, self.steps, self.steps, self.dag, self.machine, self.plan)()
        if triggered:
            body["trigger"] = self.one_of(
                {"on": "webhook"},
                {"on": "webhook"},
                {"on": "message_posted"},
                {"on": "schedule", "interval": "10m", "missed": self.one_of("latest", "skip")},
            )
        if self.chance(0.2):
            body["timeout"] = self.one_of("20s", "5m", "1h")
        if self.chance(0.4):
            body["priority"] = self.one_of("low", "high")
        if self.chance(0.3):
            body["concurrency"] = {
                "limit": self.one_of(1, 1, 2),
                "on_conflict": self.one_of("queue", "queue", "replace", "drop", "signal"),
            }
            if body["concurrency"]["on_conflict"] == "signal":
                body["concurrency"]["event"] = "go"
        if "graph" not in body and self.chance(0.25):
            body["finally"] = self.chain(1, "action")
        return {"name": name, **body}

    def steps(self):
        return {"steps": self.chain(0, "action")}

    def chain(self, depth, kind_key):
        steps = []
        for _ in range(self.random.randint(1, 2 if depth else 5)):
            step = self.step(depth, kind_key)
            if steps and self.chance(0.4):
                step["needs"] = [each["id"] for each in steps if self.chance(0.3)]
            steps.append(step)
        return steps

    def step(self, depth, kind_key):
        step = {"id": f"s{next(self.numbers)}"}
        if depth == 0 and kind_key == "action" and self.chance(0.5 if self.greedy else 0.15):
            step |= {"steps": self.chain(1, kind_key), **self.policies()}
            if self.chance(0.3):
                step["undo"] = self.undo(kind_key)
        else:
            step |= self.action(depth, kind_key)
        if self.chance(0.1):
            step |= {"for_each": "{{ [1, 2, 3] }}", "max_parallel": self.one_of(1, 2, 3)}
        elif self.chance(0.05):
            step["repeat"] = {"until": "index >= 1", "every": self.one_of(0, "5s")}
        return step

    def action(self, depth, kind_key):
        kind = self.one_of(
            *["run_skill"] * 8,
            *["run_workflow"] * 2 * bool(self.children),
            *["request_approval"] * 2 * (depth == 0),
            *("call_webhook", "send_message", "ask", "delay", "wait_for_event"),
        )
        keys = {kind_key: kind}
        if kind == "request_approval":
            keys |= {"from": ["ana", "bo"], "message": "May I?", "quorum": self.one_of(1, 1, 2)}
            if self.chance(0.3):
                keys["escalate"] = {"after": self.span(), "to": "cy"}
            return keys | {"timeout": self.span(), "on_reject": self.one_of("fail", "continue")}
        if kind == "send_message":
            return keys | {"text": "Hello"}
        if kind == "delay":
            return keys | {"duration": self.span()}
        keys |= {
            "run_skill": lambda: self.skill(kind_key),
            "run_workflow": lambda: {"workflow": self.one_of(*self.children)},
            "call_webhook": lambda: {"url": "https://service.example/", "retries": 2},
            "ask": lambda: {"to": AGENT, "text": "Do it"},
            "wait_for_event": lambda: {"event": self.one_of(*EVENTS)},
        }[kind]()
        if kind in ("run_skill", "call_webhook") and self.chance(0.2):
            keys["repeatable"] = False
        if kind in ("run_skill", "call_webhook", "run_workflow"):
            if self.chance(0.25):
                keys["idempotency_key"] = self.one_of("k1", "k2", "{{ run.id }}")
            if self.chance(0.3):
                keys["undo"] = self.undo(kind_key)
        return keys | self.policies()

    def skill(self, kind_key):
        name = self.one_of(*SKILLS)
        return {"skill": name} if kind_key == "action" else {"type": "skill", "skillId": name}

    def undo(self, kind_key):
        undo = {kind_key: "run_skill", **self.skill(kind_key)}
        return undo | self.one_of({}, {}, {"when": "started"}, {"retries": 2}, {"repeatable": False})

    def policies(self):
        keys = {}
        if self.chance(0.35) and not self.greedy:
            keys["timeout"] = self.span()
        if self.chance(0.35):
            keys["retries"] = {"max_attempts": self.one_of(2, 3), "initial_delay": self.one_of(0, "1s", "1m")}
        if self.chance(0.3):
            keys[self.one_of("on_failure", "on_timeout")] = self.one_of("skip-and-warn", "fallback-to-cache")
        if self.chance(0.8 if self.greedy else 0.3):
            keys["resources"] = self.one_of(["one"], ["two"], {"two": 2}, ["one", "two"], ["slow"])
        return keys

    def dag(self):
        nodes = [self.step(0, "type") for _ in range(self.random.randint(1, 4))]
        edges = [
            {"from": source["id"], "to": target["id"]}
            for at, target in enumerate(nodes)
            for source in nodes[:at]
            if self.chance(0.4)
        ]
        return {"nodes": nodes, "edges": edges}

    def machine(self):
        names = [f"state{at}" for at in range(self.random.randint(1, 3))]
        states = {}
        for name, following in zip(names, [*names[1:], "done"], strict=True):
            state = {"type": "dag", **self.dag()} if self.chance(0.4) else {"onEnter": self.step(0, "type")}
            state["maxVisits"] = 2
            state["transitions"] = [{"event": self.one_of("complete", "complete", "go"), "target": following}]
            for transition in ({"event": "fail"}, {"event": "stop"}, {"after": self.span()}):
                if self.chance(0.4):
                    state["transitions"].append(transition | {"target": self.one_of(*names, "done")})
            if self.chance(0.3):
                state["onExit"] = self.step(1, "type")
            states[name] = state
        return {"type": "state-machine", "states": states | {"done": {}}}

    def plan(self):
        """Branches side by side between a first node and a join."""
        first, *branches = [self.plan_node() for _ in range(self.random.randint(3, 4))]
        nodes = [
            {"id": "meet", "type": "join", "join": {"mode": self.one_of("all", "any")}},
            {"id": "done", "type": "end", "end": {"outcome": "succeeded"}},
        ]
        links = [("meet", "completed", "done")]
        for node, port in branches:
            links += [(first[0]["id"], first[1], node["id"]), (node["id"], port, "meet")]
        return {
            "apiVersion": "loop.plan/v1",
            "kind": "PlanVersion",
            "graph": {
                "entry": {"nodeId": first[0]["id"]},
                "nodes": [node for node, _ in (first, *branches)] + nodes,
                "edges": [
                    {"source": {"nodeId": source, "port": port}, "target": {"nodeId": target}}
                    for source, port, target in links
                ],
            },
        }

    def plan_node(self):
        task = {"responder": {"value": AGENT}, "text": "Do it", "completion": "callback"}
        approval = {"assignee": {"value": "bo"}, "summary": "May I?", "timeout": self.span()}
        node, port = self.one_of(
            ({"type": "request_approval", "requestApproval": approval}, "approved"),
            ({"type": "send_message", "sendMessage": task}, "completed"),
            ({"type": "send_message", "sendMessage": {"text": "Hello"}}, "completed"),
            ({"type": "wait", "wait": {"duration": self.span()}}, "completed"),
            ({"type": "wait", "wait": {"event": self.one_of(*EVENTS)}}, "completed"),
        )
        return {"id": f"s{next(self.numbers)}", **node}, port
