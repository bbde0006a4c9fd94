-- Set aside under max_tokens, for the request that the step is making.
ALTER TABLE call_records ADD COLUMN reserved_tokens BIGINT NOT NULL DEFAULT 0;
-- Set aside for earlier requests that were never settled. They count towards the cap.
ALTER TABLE call_records ADD COLUMN lost_tokens BIGINT NOT NULL DEFAULT 0;
