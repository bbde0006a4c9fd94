-- The task queue is served in turns: among workspaces, and in each among its workflows.

-- The workspace and workflow of the run at the top of the step's family, and how far a turn sets that workflow back.
ALTER TABLE backlog ADD COLUMN workspace TEXT NOT NULL DEFAULT '';
ALTER TABLE backlog ADD COLUMN workflow INTEGER NOT NULL DEFAULT 0;
ALTER TABLE backlog ADD COLUMN stride INTEGER NOT NULL DEFAULT 4;
UPDATE backlog SET (workspace, workflow) = (
    SELECT own.workspace, coalesce(top.workflow, own.workflow)
    FROM runs AS own LEFT JOIN runs AS top ON top.id = own.root WHERE own.number = backlog.run
);
DROP INDEX backlog_by_skill;
CREATE INDEX backlog_by_workflow ON backlog (skill, workflow, number) WHERE state <> 'paused';

-- Each has a row for as long as it has a step in `backlog` that is not paused. The lowest `turn` is next.
CREATE TABLE workspace_turns (
    skill TEXT NOT NULL,
    workspace TEXT NOT NULL,
    turn BIGINT NOT NULL,
    -- The highest turn that one of its workflows has taken.
    clock BIGINT NOT NULL,
    PRIMARY KEY (skill, workspace)
) WITHOUT ROWID;
CREATE INDEX workspace_turns_in_order ON workspace_turns (skill, turn, workspace);

CREATE TABLE workflow_turns (
    skill TEXT NOT NULL,
    workflow INTEGER NOT NULL,
    workspace TEXT NOT NULL,
    turn BIGINT NOT NULL,
    PRIMARY KEY (skill, workflow)
) WITHOUT ROWID;
CREATE INDEX workflow_turns_in_order ON workflow_turns (skill, workspace, turn, workflow);

INSERT INTO workflow_turns (skill, workflow, workspace, turn)
SELECT DISTINCT skill, workflow, workspace, 4 FROM backlog WHERE state <> 'paused';
INSERT INTO workspace_turns (skill, workspace, turn, clock) SELECT DISTINCT skill, workspace, 0, 0 FROM workflow_turns;
