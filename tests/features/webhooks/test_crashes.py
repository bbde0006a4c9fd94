import asyncio
import json
import random
from collections import defaultdict
from datetime import UTC, datetime

import aiohttp
from serving import serve
from standardwebhooks.webhooks import Webhook
from yarl import URL

from threadwork.client import Client

HOOKS = 5000
KILLED_AFTER = (2000, 5000, 8000)
SEED = 5
WORKFLOW = """
name: hooked
title: "{{ trigger.payload.n }}"
trigger: {on: webhook, verify: standard}
steps: [{id: wait, action: wait_for_event, event: go}]
"""


async def test_5000_hooks_sent_twice_through_three_kills_start_5000_runs(project):
    server = serve(project)
    url, token = server.url, server.token
    async with Client(url, token) as client:
        hook = (await client.workflows.publish(WORKFLOW)).hook
    signer, lots = Webhook(hook.secret), random.Random(SEED)
    # A copy comes with its original, soon after it, or after a restart.
    copies = [(n + lots.choice([0, 40, 2000]), n) for n in range(HOOKS)]
    pending = iter(sorted([(n, n) for n in range(HOOKS)] + copies))
    answers, answered, retries, up = defaultdict(set), 0, 0, asyncio.Event()
    up.set()

    async def deliver(http, n):
        nonlocal retries
        while True:
            await up.wait()
            body, now = json.dumps({"n": n}), datetime.now(UTC)
            headers = {
                "webhook-id": f"msg_{n}",
                "webhook-timestamp": str(int(now.timestamp())),
                "webhook-signature": signer.sign(f"msg_{n}", now, body),
            }
            try:
                async with http.post(url + hook.path, data=body, headers=headers) as response:
                    assert response.status == 202
                    return (await response.json())["run_id"]
            except aiohttp.ClientError:
                retries += 1

    async def send(http):
        nonlocal answered, server
        for _, n in pending:
            answers[n].add(await deliver(http, n))
            answered += 1
            if answered in KILLED_AFTER:
                up.clear()
                server.kill()
                server.wait()
                server = await asyncio.to_thread(serve, project, port=URL(url).port)
                up.set()

    async with aiohttp.ClientSession() as http:
        await asyncio.gather(*(send(http) for _ in range(64)))

    runs, cursor = [], None
    async with Client(url, token) as client:
        while not runs or cursor:
            page = await client.runs.find(limit=1000, cursor=cursor)
            runs, cursor = runs + page.items, page.next
    assert retries > 0 and len(runs) == HOOKS
    assert {int(run.title): {run.id} for run in runs} == answers
