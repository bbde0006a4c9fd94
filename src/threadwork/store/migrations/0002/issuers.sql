-- Who issued each credential, and whether it was used. See `workspace/issuers.py`.
-- An empty issuer is that of a credential from before they were recorded, which counts as used.

ALTER TABLE tokens ADD COLUMN issued_by TEXT NOT NULL DEFAULT '';
ALTER TABLE tokens ADD COLUMN vouched_by TEXT NOT NULL DEFAULT '';
ALTER TABLE tokens ADD COLUMN used INTEGER NOT NULL DEFAULT 1 CHECK (used IN (0, 1));

ALTER TABLE sign_ins ADD COLUMN issued_by TEXT NOT NULL DEFAULT '';
ALTER TABLE sign_ins ADD COLUMN vouched_by TEXT NOT NULL DEFAULT '';

ALTER TABLE bridge_accounts ADD COLUMN issued_by TEXT NOT NULL DEFAULT '';
ALTER TABLE bridge_accounts ADD COLUMN vouched_by TEXT NOT NULL DEFAULT '';
ALTER TABLE bridge_accounts ADD COLUMN used INTEGER NOT NULL DEFAULT 1 CHECK (used IN (0, 1));

ALTER TABLE bridge_codes ADD COLUMN issued_by TEXT NOT NULL DEFAULT '';
ALTER TABLE bridge_codes ADD COLUMN vouched_by TEXT NOT NULL DEFAULT '';

-- Who let the conversation's guests speak as a member.
ALTER TABLE bridge_links ADD COLUMN issued_by TEXT NOT NULL DEFAULT '';

-- A key that has ended signs nobody in. It still names its member, and verifies what they signed.
ALTER TABLE members ADD COLUMN key_issued_by TEXT NOT NULL DEFAULT '';
ALTER TABLE members ADD COLUMN key_state TEXT NOT NULL DEFAULT 'used' CHECK (key_state IN ('unused', 'used', 'ended'));
ALTER TABLE members ADD COLUMN used INTEGER NOT NULL DEFAULT 0 CHECK (used IN (0, 1));
ALTER TABLE members ADD COLUMN reset_at_ms BIGINT;

-- Reading left no trace, so whoever ever had a token counts as having used it.
UPDATE members SET used = 1
WHERE id IN (SELECT member FROM tokens)
    OR id IN (SELECT member FROM sign_ins WHERE kind = 'session')
    OR id IN (SELECT member FROM bridge_accounts)
    OR id IN (SELECT member FROM answers)
    OR id IN (SELECT requester FROM runs)
    OR id IN (SELECT published_by FROM versions)
    OR id IN (SELECT author FROM events WHERE run IS NULL);
