-- Format 2 keeps what each end user has run. Running time is in microseconds, and starts at zero.

ALTER TABLE usage ADD COLUMN calls BIGINT NOT NULL DEFAULT 0;
ALTER TABLE usage ADD COLUMN running BIGINT NOT NULL DEFAULT 0;

UPDATE usage SET calls = made.calls
FROM (SELECT owner, end_user, SUM(sequence) AS calls FROM sessions GROUP BY owner, end_user) AS made
WHERE usage.owner = made.owner AND usage.end_user = made.end_user;

UPDATE usage SET calls = made.calls
FROM (SELECT owner, SUM(sequence) AS calls FROM sessions GROUP BY owner) AS made
WHERE usage.owner = made.owner AND LENGTH(usage.end_user) = 0;

-- An application that never closes a session has very many. These keep finding one user's sessions,
-- and those that may have expired, from reading them all. Neither column changes, so no call rewrites them.
CREATE INDEX sessions_by_user ON sessions (owner, end_user, id);
CREATE INDEX sessions_by_age ON sessions (created);
