-- The latest row that `/readyz` wrote, to learn whether the store takes writes.
CREATE TABLE write_probes (
    number INTEGER PRIMARY KEY,
    filler BLOB NOT NULL
);
