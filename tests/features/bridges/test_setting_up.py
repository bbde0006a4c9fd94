"""`bridge add` at a terminal."""

from processes import Project, Terminal


def test_secrets_are_asked_for_unseen_and_ctrl_c_stops_at_once(tmp_path):
    with Project(tmp_path) as project:
        terminal = Terminal(project, "bridge", "add", "slack")
        terminal.answer("xoxb-...; empty to set it later): ", "xoxb-hush\n")
        terminal.answer("xapp-...; empty to set it later): ", "\x03")
        assert "hush" not in terminal.finish(130)
        findings = project.run("bridge", "check", "slack", status=1).stdout
        assert "slack_app_token" in findings and "slack_bot_token" not in findings
        assert "is not an id" in project.run("bridge", "link", "slack", "#ops", "general", status=1).stderr
        refusal = project.run("bridge", "add", "whatsapp", status=1).stderr
        assert all(words in refusal for words in ("--set", "phone_number_id", "business_account_id"))
