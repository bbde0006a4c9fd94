-- The latest time at which any process wrote, to within a second. A clock well behind it was set back.
CREATE TABLE clock_mark (
    id INTEGER NOT NULL CHECK (id = 1),
    at_ms BIGINT NOT NULL,
    PRIMARY KEY (id)
) WITHOUT ROWID;

-- The instants that each schedule has fired, as unbroken spans, so that none is fired again.
CREATE TABLE fired_spans (
    binding INTEGER NOT NULL REFERENCES bindings (id) ON DELETE CASCADE,
    first_ms BIGINT NOT NULL,
    last_ms BIGINT NOT NULL,
    PRIMARY KEY (binding, first_ms)
) WITHOUT ROWID;
INSERT INTO fired_spans (binding, first_ms, last_ms)
    SELECT binding, anchor_ms, previous_at_ms FROM schedules WHERE previous_at_ms IS NOT NULL;

-- The clock was set back to before `since_ms`, and has not reached it again.
ALTER TABLE schedules ADD COLUMN rewound INTEGER NOT NULL DEFAULT 0 CHECK (rewound IN (0, 1));
