"""Something on every page, with names as long as they may be and links that have nowhere to break."""

from threadwork.server.web.format import url

MEMBER = "Quarterly_reconciliation_and_compliance_reviewer_for_the_northern_region_offices"
CHANNEL = "incidents-payments-platform-europe-west-customer-escalations-and-their-follow-up"
GROUP = "approvers_of_production_releases_for_the_payments_platform_in_all_of_its_regions"
WORKFLOW = "reconcile_the_quarterly_statements_of_every_regional_office"
STEP = "ask_the_regional_controller_to_confirm_the_totals"
FIELD = "identifier_of_the_statement_in_the_accounting_system"
LINK = "https://example.org/reports/" + "0123456789abcdef" * 10
TABLE = "\n".join("|" + f" {cell} |" * 9 for cell in ("Department", "---", "1,250,000.00"))
SOURCE = f"""\
name: {WORKFLOW}
description: See {LINK}
title: For {LINK}
channel: {CHANNEL}
input:
  count: {{type: list, items: integer, default: [1]}}
  {FIELD}: {{type: string, default: "{LINK}", description: "As in {LINK}"}}
  office: {{type: enum, values: [{GROUP}], default: {GROUP}}}
  reviewer: {{type: member, default: {MEMBER}}}
{"".join(f"  note_{number}: {{type: string, default: none}}{chr(10)}" for number in range(5))}\
steps:
  - {{id: topic, action: set_channel_topic, topic: "{LINK}"}}
  - id: {STEP}
    action: request_approval
    from: any
    message: Do the totals in {LINK} agree?
    fields: {{{FIELD}: {{type: string, default: "{LINK}"}}}}
  - {{id: ask, needs: [topic], action: ask, to: {MEMBER}, text: "{LINK}", output: {{{FIELD}: string}}}}
"""


async def fill_with_long_names(host, receiver):
    """`receiver` is a host and port that may be called, and refuses. Returns paths below /app, by name."""
    ana = host.operator()
    member = await ana.members.add(MEMBER, role="admin")
    other = host.operator(MEMBER)
    await ana.groups.add(GROUP, ["ana", MEMBER])
    await ana.channels.add(CHANNEL)
    await ana.tokens.create("ana", label=GROUP)
    await ana.secrets.set(FIELD, "not a real one")
    await ana.channels.add(f"x{CHANNEL[1:]}", open=False)
    said = await other.channels.post(CHANNEL, f"@{MEMBER} {LINK}\n\n{TABLE}\n\n```\n{LINK}\n```")
    await other.channels.post(CHANNEL, LINK, reply_to=said.id)
    await other.workflows.publish(SOURCE.replace("agree", "match"))
    await other.workflows.publish(SOURCE)
    waiting = await other.runs.start(WORKFLOW)
    address, hooked = f"http://{receiver}/{GROUP}/{FIELD}", f"{WORKFLOW}_2"
    call = f"{{id: {STEP}, action: call_webhook, url: '{address}', retries: 1}}"
    await other.workflows.publish(f"name: {hooked}\nchannel: {CHANNEL}\nsteps: [{call}]")
    failed = await ana.runs.get((await other.runs.start(hooked)).id, wait=30)
    await other.workflows.publish(f"name: {hooked}\ntrigger: {{on: webhook}}\nsteps: [{call}]", binding=FIELD)
    await ana.subscriptions.add(address, types=["run.cancelled"], workflow=WORKFLOW)
    await ana.bridges.add("telegram")
    await ana.bridges.link("telegram", "1001", CHANNEL, guests=MEMBER)
    letter = max(each.id for each in (await ana.dead_letters.find()).items)
    sections = ("members", "groups", "tokens", "secrets", "subscriptions", "dead-letters", "endpoints", "log")
    pages = {
        "channel": url("channels", CHANNEL),
        "channel-closed": url("channels", f"x{CHANNEL[1:]}"),
        "thread": url("channels", CHANNEL, "threads", said.id),
        "channel-settings": url("channels", CHANNEL, "settings"),
        "run": url("runs", waiting.id, step=STEP),
        "run-failed": url("runs", failed.id, step=STEP),
        "runs": url("runs", **{"from": "2020-12-28T10:30"}),
        "workflow": url("workflows", WORKFLOW),
        "workflow-hooked": url("workflows", hooked),
        "workflow-settings": url("workflows", hooked, "settings"),
        "version": url("workflows", WORKFLOW, "versions", 2),
        "editor": url("editor", workflow=WORKFLOW),
        "departure": url("admin", "members", member.id, "departure"),
        "dead-letter": url("admin", "dead-letters", letter),
        **{each: url(each) for each in ("channels", "inbox", "workflows")},
        **{each: url("admin", each) for each in (*sections, "bridges", "queues")},
    }
    return {name: path.removeprefix("/app/") for name, path in pages.items()}
