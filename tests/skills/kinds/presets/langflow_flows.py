"""Writes the tests' flows to a JSON file. Langflow's own Python runs this."""

import json
import sys
from pathlib import Path

from lfx.components.flow_controls import ConditionalRouterComponent
from lfx.components.input_output import ChatInput, ChatOutput, TextInputComponent, TextOutputComponent
from lfx.components.models_and_agents import MemoryComponent
from lfx.components.processing import CombineTextComponent
from lfx.components.processing.parse_json_data import ParseJSONDataComponent
from lfx.graph import Graph


def reply(source, name="reply"):
    return ChatOutput(_id=f"ChatOutput-{name}").set(input_value=source)


def suffixed(source, suffix):
    combine = CombineTextComponent(_id=f"CombineText-{suffix}")
    return combine.set(text1=source, text2=suffix, delimiter=" ").combine_texts


def greet(said):
    return [reply(suffixed(said, "there"))]


def recall(said):
    """Its `message` only makes the memory wait until the input is stored."""
    memory = MemoryComponent(_id="Memory-all").set(sender_type="User", message=said)
    return [reply(memory.retrieve_messages_as_text)]


def branch(said):
    router = ConditionalRouterComponent(_id="ConditionalRouter-side")
    router.set(input_text=said, match_text="left", operator="equals")
    return [
        reply(suffixed(router.true_response, "matched"), "left"),
        reply(suffixed(router.false_response, "differed"), "right"),
    ]


def twice(said):
    return [reply(suffixed(said, "first"), "one"), reply(suffixed(said, "second"), "two")]


def broken(said):
    return [
        reply(ParseJSONDataComponent(_id="ParseJSONData-bad").set(input_value=said, query="][").filter_data)
    ]


def silent(said):
    return [TextOutputComponent(_id="TextOutput-only").set(input_value=said)]


def deaf(_):
    return [reply(TextInputComponent(_id="TextInput-only", input_value="from the editor").text_response)]


def dump(flow):
    graph = Graph()
    for end in flow(ChatInput(_id="ChatInput-said", input_value="from the editor").message_response):
        graph.add_component(end)
    graph.prepare()
    return graph.dump(name=flow.__name__, endpoint_name=flow.__name__)


flows = greet, recall, branch, twice, broken, silent, deaf
Path(sys.argv[1]).write_text(json.dumps([dump(each) for each in flows]))
