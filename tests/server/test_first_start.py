from processes import Terminal, finish, read_until


def test_the_first_credentials_go_to_a_terminal_and_to_no_log(project):
    server = project.start("serve", "--port", 0)
    logged = read_until(server.stdout, "threadwork token")
    server.terminate()
    finish(server, status=None)
    assert "tw_" not in logged and project.run("token", "--list").stdout.count("first start") == 0

    terminal = Terminal(project, "serve", "--port", 0)
    terminal.expect("/app/sign-in/")
    terminal.expect("THREADWORK_TOKEN=tw_")
    terminal.process.terminate()
    terminal.finish()
