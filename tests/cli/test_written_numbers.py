"""`1.10` on its way through files and options."""

CHILD = """
input: {version: string, price: number}
output: {version: "{{ input.version }}", price: "{{ input.price }}"}
steps: [{id: a, action: delay, duration: 0}]
"""
PARENT = """
input: {tags: {type: list, items: string}, extra: any}
vars: {release: 1.9}
output: {child: "{{ steps.a.output }}", tags: "{{ input.tags }}"}
steps: [{id: a, action: run_workflow, workflow: child, with: {version: 1.10, price: 1.10}}]
"""
SCENARIO = """
workflow: parent.yaml
cases:
  - name: it
    input: {tags: [0755], extra: 1}
    expect: {output: {child: {version: "1.10", price: 1.1}, tags: ["0755"]}}
"""


def test_a_childs_input_and_an_input_file_are_read_by_their_types(cli):
    files = {"child": CHILD, "parent": PARENT, "parent.test": SCENARIO, "good": "tags: [0755]\nextra: 1"}
    for name, text in (files | {"bad": "tags: []\nextra: 0755"}).items():
        (cli.folder / f"{name}.yaml").write_text(text)
    cli.run("check", "parent.yaml")
    cli.json("publish", "child.yaml", "--activate")
    run = cli.json("run", "parent.yaml", "--input-file", "good.yaml")
    assert run["output"] == {"child": {"version": "1.10", "price": 1.1}, "tags": ["0755"]}
    refused = cli.run("run", "parent.yaml", "--input-file", "bad.yaml", status=1)
    assert "bad.yaml:2:8: error ambiguous_number" in refused.stderr
    refused = cli.run("publish", "parent.yaml", "--activate", "--var", "release=1.10", status=2)
    assert "would become the number 1.1" in refused.stderr
    cli.run("test", "parent.test.yaml")
