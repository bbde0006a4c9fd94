-- What `serve --workflows` last published under each name. It outlives the workflow, as the file does.
CREATE TABLE served_files (
    workspace TEXT NOT NULL REFERENCES workspaces (id),
    name_key TEXT NOT NULL,
    -- The file's name in its folder, percent-encoded, as it need not be text.
    file TEXT NOT NULL,
    -- Of the file's bytes.
    digest TEXT NOT NULL,
    version INTEGER NOT NULL,
    -- JSON: the version that each child's file had then.
    children TEXT NOT NULL,
    PRIMARY KEY (workspace, name_key)
);
