from threadwork.compiler.diagnostics import CheckError, Diagnostic, render


def at(line, column, message="wrong", severity="error"):
    return Diagnostic(severity, "invalid_value", message, line, column)


def test_a_diagnostic_shows_its_place_its_line_and_a_caret():
    assert render(at(2, 4), "a.yaml", "a: 1\nb: two\n").splitlines() == [
        "a.yaml:2:4: error invalid_value: wrong",
        "   2 | b: two",
        "     |    ^",
    ]


def test_the_caret_allows_for_wide_characters():
    assert render(at(1, 5), "a.yaml", "中文: x").splitlines()[2] == "     |       ^"


def test_a_long_line_is_cut_to_a_window_around_the_caret():
    _, line, caret = render(at(1, 5001), "a.yaml", "a" * 5000 + "X" + "b" * 5000).splitlines()
    assert len(line) < 140
    assert line[caret.index("^")] == "X"


def test_control_characters_never_reach_the_terminal():
    text = render(at(1, 1, "no '\x1b[2J\n'"), "a\x07.yaml", "\x1b]0;title\u202e\tx")
    assert [line.isprintable() for line in text.split("\n")] == [True] * 3


def test_a_check_error_shows_the_errors_and_keeps_the_warnings():
    found = [at(1, 1, "mild", "warning"), at(1, 4)]
    error = CheckError(found, "a.yaml", "a: 1")
    assert str(error) == render(found[1], "a.yaml", "a: 1")
    assert error.diagnostics == found
