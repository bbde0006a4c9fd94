-- Who changed members, credentials, secrets and bindings. A row is never changed or deleted.
CREATE TABLE admin_log (
    number INTEGER PRIMARY KEY,
    workspace TEXT NOT NULL REFERENCES workspaces (id),
    at_ms BIGINT NOT NULL,
    -- JSON, as in a journal.
    actor TEXT NOT NULL,
    action TEXT NOT NULL,
    subject TEXT NOT NULL,
    channel TEXT REFERENCES channels (id),
    -- JSON: names, ids and numbers, and never a value that someone supplied.
    details TEXT NOT NULL
);
CREATE INDEX admin_log_by_workspace ON admin_log (workspace, number);

CREATE TRIGGER admin_log_keeps_values AFTER UPDATE ON admin_log BEGIN
    SELECT RAISE(ABORT, 'the admin log cannot be edited');
END;
CREATE TRIGGER admin_log_keeps_rows AFTER DELETE ON admin_log BEGIN
    SELECT RAISE(ABORT, 'the admin log cannot be edited');
END;
