-- What is stored for reuse says where it came from, and what was done once says so.

-- Of the call that holds the key or gave its output. Null where only that call's run can tell.
ALTER TABLE idempotency_keys ADD COLUMN channel TEXT;
ALTER TABLE idempotency_keys ADD COLUMN arguments_digest TEXT;

-- The digest of an output from a closed channel begins with that channel's id. Of a workflow that has been
-- in a closed channel and in another, nothing tells where an output came from: it is kept, and serves no run.
ALTER TABLE cached_outputs ADD COLUMN source_known INTEGER NOT NULL DEFAULT 1 CHECK (source_known IN (0, 1));
CREATE TABLE workflow_channels AS
    SELECT workflow, channel FROM runs
    UNION SELECT workflow, channel FROM versions
    UNION SELECT workflow, binding_revisions.channel FROM binding_revisions JOIN bindings ON bindings.id = binding;
-- A child runs in its parent's channel, and those runs may have been pruned.
INSERT INTO workflow_channels (workflow, channel)
WITH RECURSIVE calls (caller, callee) AS (
    SELECT DISTINCT parent.workflow, child.workflow FROM versions AS parent JOIN versions AS child
    ON replace(parent.pins, '}', ',') LIKE '%":' || child.id || ',%'
    WHERE parent.pins <> '{}' AND EXISTS (SELECT 1 FROM cached_outputs)
), reached (workflow, channel) AS (
    SELECT workflow, channel FROM workflow_channels
    UNION SELECT callee, channel FROM reached JOIN calls ON caller = workflow
)
SELECT workflow, channel FROM reached EXCEPT SELECT workflow, channel FROM workflow_channels;
UPDATE cached_outputs SET source_known = 0 WHERE workflow IN (
    SELECT workflow FROM workflow_channels JOIN channels ON channels.id = channel
    GROUP BY workflow HAVING count(*) > 1 AND min(open) = 0
);
UPDATE cached_outputs
SET digest = (SELECT channel FROM workflow_channels WHERE workflow = cached_outputs.workflow) || digest
WHERE source_known = 1
    AND workflow IN (SELECT workflow FROM workflow_channels JOIN channels ON channels.id = channel WHERE open = 0);
DROP TABLE workflow_channels;

-- The run's one retry, which may have been pruned since.
ALTER TABLE runs ADD COLUMN retried_by TEXT;
UPDATE runs SET retried_by = (SELECT min(later.id) FROM runs AS later WHERE later.retry_of = runs.id)
WHERE id IN (SELECT retry_of FROM runs);
-- Several retries of one run become a chain, so that only the last can be retried.
UPDATE runs SET retried_by = (
    SELECT min(later.id) FROM runs AS later WHERE later.retry_of = runs.retry_of AND later.id > runs.id
) WHERE retry_of IS NOT NULL AND retried_by IS NULL;

-- A step's letter is listed while it is `failed`. `carrier` is the latest of its run's retries, or its own
-- run's root, and `place` is the digest of what makes a step there the same step.
ALTER TABLE dead_letters ADD COLUMN state TEXT NOT NULL DEFAULT 'failed'
    CHECK (state IN ('failed', 'replaying', 'delivered', 'superseded'));
ALTER TABLE dead_letters ADD COLUMN carrier TEXT;
ALTER TABLE dead_letters ADD COLUMN place TEXT;
CREATE INDEX dead_letters_by_carrier ON dead_letters (carrier, place) WHERE carrier IS NOT NULL;
