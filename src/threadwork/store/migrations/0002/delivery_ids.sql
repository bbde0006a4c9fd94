-- The delivery ids of a deactivated binding, for the next one of its name.
CREATE TABLE shelved_delivery_ids (
    workflow INTEGER NOT NULL REFERENCES workflows (id) ON DELETE CASCADE,
    binding TEXT NOT NULL,
    digest TEXT NOT NULL,
    run TEXT NOT NULL,
    at_ms BIGINT NOT NULL,
    PRIMARY KEY (workflow, binding, digest)
);
