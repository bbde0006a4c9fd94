-- A row says that this store is a copy, whose original may have gone on. See `runtime/runs/doubts.py`.
CREATE TABLE restore (
    id INTEGER NOT NULL CHECK (id = 1),
    -- The copy knows of nothing later.
    taken_at_ms BIGINT NOT NULL,
    -- The runs up to this number are in it.
    last_run BIGINT NOT NULL,
    -- When a service first opened it. The original had stopped by then.
    resumed_at_ms BIGINT,
    PRIMARY KEY (id)
) WITHOUT ROWID;

-- Later runs that the original may have made too: a schedule's, and retries.
CREATE TABLE doubted_runs (
    run INTEGER NOT NULL REFERENCES runs (number) ON DELETE CASCADE,
    PRIMARY KEY (run)
) WITHOUT ROWID;

-- Steps that a person has resolved since the restore.
CREATE TABLE reviewed_steps (
    run INTEGER NOT NULL REFERENCES runs (number) ON DELETE CASCADE,
    step INTEGER NOT NULL,
    PRIMARY KEY (run, step)
) WITHOUT ROWID;
