from itertools import combinations
from pathlib import Path
from xml.etree import ElementTree

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from surfing import started

from threadwork.cli.files import catalog_of, compile_file, plan_of
from threadwork.service.diagrams import draw, svg
from threadwork.service.diagrams.drawing import COLOURS
from threadwork.service.diagrams.layout import lay_out

EXAMPLES = sorted(Path(__file__).parents[3].glob("examples/*/workflow.yaml"))


@st.composite
def graphs(draw):
    sizes = draw(st.lists(st.tuples(st.integers(1, 400), st.integers(1, 200)), min_size=2, max_size=14))
    pairs = draw(st.lists(st.sampled_from([*combinations(range(len(sizes)), 2)]), unique=True, max_size=25))
    return (*sizes,), tuple(pair[::-1] if draw(st.booleans()) else pair for pair in pairs)


@settings(max_examples=150, derandomize=True, deadline=None)
@given(graphs())
def test_boxes_stay_inside_the_picture_and_off_one_another(graph):
    sizes, links = graph
    size, centres, bends, _ = lay_out(sizes, links)
    assert bends.keys() == {*links}
    for box, centre in centres.items():
        assert all(
            sizes[box][axis] / 2 - 0.01 <= centre[axis] <= size[axis] - sizes[box][axis] / 2 + 0.01
            for axis in (0, 1)
        )
    for a, b in combinations(range(len(sizes)), 2):
        assert any(
            abs(centres[a][axis] - centres[b][axis]) >= (sizes[a][axis] + sizes[b][axis]) / 2
            for axis in (0, 1)
        )


def test_a_loop_starts_at_the_top():
    centres = lay_out(((10, 10),) * 3, ((0, 1), (1, 2), (2, 0))).centres
    assert centres[0][1] < centres[1][1] < centres[2][1]


def test_lines_that_would_bend_as_the_square_of_the_boxes_go_straight():
    links = (*((at, at + 1) for at in range(999)), *((0, at) for at in range(2, 1000)))
    assert not any(lay_out(((10, 10),) * 1000, links).bends.values())


def test_each_status_has_a_mark_of_its_own():
    assert len({svg.MARKS[status] for status in COLOURS}) == len(COLOURS)


@pytest.mark.parametrize("file", EXAMPLES, ids=lambda file: file.parent.name)
def test_an_example_is_well_formed_xml_with_every_arrow(file):
    drawing = draw(plan_of(compile_file(file, catalog_of()), file))
    tips = ElementTree.fromstring(svg.write(drawing)).findall(".//{*}path[@class='tip']")
    drawn = sum(each.get("d").count("M") for each in tips)
    assert drawn == sum(arrow.source != arrow.target for arrow in drawing.arrows)


async def test_the_page_draws_what_the_command_does(server, ana):
    run = await started(
        server, "name: w\nsteps: [{id: a, action: delay, duration: 1h}, {id: b, action: fail}]"
    )
    runs, page = server.operator.runs, await ana.open(f"runs/{run}")
    lines = svg.write(draw(await runs.plan(run), await runs.get(run))).splitlines()
    faces = [line[line.index("<rect") : line.rindex("</text>")] for line in lines if "<title>" in line]
    assert len(faces) == 2 and all(face in page.html for face in faces)
