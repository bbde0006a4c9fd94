import pytest

ASK = "type: request_approval, from: ana, message: Ship"
GATE = f"id: gate, {ASK}"
LAX = f"{GATE}, onReject: continue"
SHIP = "id: ship, guardedBy: gate"
ROUTE = "id: route, type: condition, branches"


def dag(*nodes, edges="gate>ship"):
    pairs = (edge.split(">") for edge in edges.split())
    written = ", ".join(f"{{from: {source}, to: {target}}}" for source, target in pairs)
    return (
        f"input: {{big: boolean}}\nnodes: [{', '.join(f'{{{node}}}' for node in nodes)}]\nedges: [{written}]"
    )


def machine(gate, transition):
    return f"""
        states:
          asking: {{onEnter: {{{gate}}}, transitions: [{{{transition}, target: shipping}}]}}
          shipping: {{onEnter: {{{SHIP}}}}}
    """


GUARDED = {
    "directly": dag(GATE, SHIP),
    "past a step that may be skipped": dag(GATE, "id: a, if: input.big", SHIP, edges="gate>a a>ship"),
    "at a join": dag(GATE, "id: a", SHIP, edges="gate>ship a>ship"),
    "by a reference": dag(GATE, f"{SHIP}, input: {{by: gate.by}}", edges=""),
    "by its own condition": dag(LAX, f"{SHIP}, if: 'input.big && (gate.approved == true)'"),
    "by the same condition": dag(f"{GATE}, if: input.big", f"{SHIP}, if: input.big"),
    "by a branch": dag(LAX, f"{ROUTE}: [{{condition: gate.approved, to: ship}}]", SHIP, edges=""),
    "at a join on a branch": dag(
        f"{ROUTE}: [{{condition: input.big, to: [gate, a]}}]", GATE, "id: a", SHIP, edges="gate>ship a>ship"
    ),
    "on both arms": dag(
        GATE,
        f"{ROUTE}: [{{condition: input.big, to: a}}, {{to: ship}}]",
        *("id: a", "id: b", "id: outside", SHIP),
        edges="gate>route a>b outside>b b>ship",
    ),
    "by the condition of each arm": dag(
        LAX,
        f"{ROUTE}: [{{condition: gate.approved, to: ship}}, {{condition: gate.approved, to: a}}]",
        *("id: a", SHIP),
        edges="a>ship",
    ),
    "from group to group": dag(f"id: g, steps: [{{{GATE}}}]", f"id: h, steps: [{{{SHIP}}}]", edges="g>h"),
    "by asking until approved": dag(
        f"id: g, repeat: {{until: result.gate.approved}}, steps: [{{{LAX}}}]", SHIP, edges="g>ship"
    ),
    "by completing a state": machine(GATE, "event: complete"),
    "by a transition's condition": machine(LAX, "event: complete, condition: result.approved"),
}
UNGUARDED = {
    "by the path ship": dag(GATE, SHIP, edges=""),
    "has an 'if'": dag(f"{GATE}, if: input.big", SHIP),
    "continues after a rejection": dag(LAX, SHIP),
    "may have no items": dag(f"{GATE}, forEach: []", SHIP),
    "may run after a refusal": dag(GATE, f"{SHIP}, if: 'gate.approved || input.big'"),
    "reads 'approved' of 'first'": dag(
        f"id: first, {ASK}", GATE, f"{SHIP}, if: '!first.approved'", edges="first>gate gate>ship"
    ),
    "route → a → ship": dag(
        f"{ROUTE}: [{{condition: input.big, to: gate}}, {{to: a}}]",
        GATE,
        "id: a",
        SHIP,
        edges="gate>ship a>ship",
    ),
    "route → a → b → ship": dag(
        LAX,
        f"{ROUTE}: [{{condition: gate.approved, to: ship}}, {{to: a}}]",
        *("id: a", "id: b", SHIP),
        edges="a>b b>ship",
    ),
    "route → ship": dag(
        f"{ROUTE}: [{{condition: input.big, to: gate}}, {{to: ship}}]", GATE, SHIP, edges="gate>ship"
    ),
    "'g' has an 'if'": dag(f"id: g, if: input.big, steps: [{{{GATE}}}]", SHIP, edges="g>ship"),
    "however the run ends": dag(GATE, edges="") + f"\nfinally: [{{{SHIP}}}]",
    "goes on after a failure": dag("id: a", edges="") + f"\nfinally: [{{{GATE}}}, {{{SHIP}}}]",
    "asking → shipping": machine(GATE, "event: hurry"),
}


@pytest.mark.parametrize("way", GUARDED)
def test_a_guard_is_proved(compiler, way):
    assert compiler(GUARDED[way]).diagnostics == []


@pytest.mark.parametrize("reason", UNGUARDED)
def test_a_way_around_a_guard_is_shown(compiler, reason):
    compiler.expect(UNGUARDED[reason], f"unguarded: .*{reason}")


@pytest.mark.parametrize(
    "condition",
    [
        "!gate.approved",
        "gate.approved == false",
        "(gate.approved) == (input.big)",
        "input.big ? true : input.big && gate.approved",
        "!(input.big && gate.approved && input.big)",
        "run.id != '&& gate.approved &&' && gate.approved != true",
    ],
)
def test_a_condition_that_may_hold_after_a_rejection_is_no_guard(compiler, condition):
    compiler.expect(dag(LAX, f'{SHIP}, if: "{condition}"'), "unguarded")


def test_only_an_approval_guards(compiler):
    compiler.expect(dag("id: gate", SHIP), "invalid_value: 'gate' is not an approval")
