-- What is stored for reuse says where it came from, and what was done once says so.

-- Of the call that holds the key or gave its output. Null where only that call's run can tell.
ALTER TABLE idempotency_keys ADD COLUMN channel TEXT;
ALTER TABLE idempotency_keys ADD COLUMN arguments_digest TEXT;

-- The digest of an output from a closed channel begins with that channel's id. Of a workflow that has been
-- in a closed channel and in another, nothing tells where an output came from.
CREATE TABLE workflow_channels AS
    SELECT workflow, channel FROM runs
    UNION SELECT workflow, channel FROM versions
    UNION SELECT workflow, binding_revisions.channel FROM binding_revisions JOIN bindings ON bindings.id = binding;
DELETE FROM cached_outputs WHERE workflow IN (
    SELECT workflow FROM workflow_channels JOIN channels ON channels.id = channel
    GROUP BY workflow HAVING count(*) > 1 AND min(open) = 0
);
UPDATE cached_outputs
SET digest = (SELECT channel FROM workflow_channels WHERE workflow = cached_outputs.workflow) || digest
WHERE workflow IN (SELECT workflow FROM workflow_channels JOIN channels ON channels.id = channel WHERE open = 0);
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
