-- What is kept beside the runs says which closed channels it draws on.

-- The ids of those channels, and `admin` if its member was one, with spaces between.
ALTER TABLE answered_requests ADD COLUMN grounds TEXT NOT NULL DEFAULT '';
-- Where they are `unknown`, the answer's own text tells.
UPDATE answered_requests SET grounds = CASE
    WHEN member IN (SELECT id FROM members WHERE role <> 'member') THEN 'admin unknown' ELSE 'unknown'
END;

-- Only their readers see the endpoint. The channel is empty where it is not known.
CREATE TABLE endpoint_callers (
    endpoint INTEGER NOT NULL REFERENCES endpoints (number) ON DELETE CASCADE,
    channel TEXT NOT NULL,
    PRIMARY KEY (endpoint, channel)
);
INSERT INTO endpoint_callers (endpoint, channel)
SELECT number, '' FROM endpoints
WHERE name NOT LIKE 'subscription:%' AND name NOT LIKE 'bridge %';
