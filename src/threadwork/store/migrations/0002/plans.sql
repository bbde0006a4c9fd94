-- Stored plans are left as they are, because they already say what they meant: an edge with no `arms` only
-- orders a node that branches point to, a path that is not `required` is null when it is missing, and a piece
-- with no `escape` keeps its slashes and its JSON and may be empty, and without `queues_events` the latest early event wins.
-- So their digests, which signed evidence names, stay true.

-- Bindings whose versions an earlier release compiled, until their text has been compiled again to compare.
CREATE TABLE unchecked_bindings (
    binding INTEGER PRIMARY KEY REFERENCES bindings (id) ON DELETE CASCADE
);
INSERT INTO unchecked_bindings (binding) SELECT id FROM bindings;
