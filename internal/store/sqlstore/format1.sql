-- Text that a caller chose is held as bytes, since it may have any character. Times are Unix
-- microseconds. values.go defines the columns request, answer and value.

CREATE TABLE sessions (
  id TEXT PRIMARY KEY,
  owner BLOB NOT NULL,
  name BLOB, -- The key, or NULL.
  end_user BLOB NOT NULL,
  floor BIGINT NOT NULL,
  grants TEXT NOT NULL, -- With a space between each two.
  created BIGINT NOT NULL,
  last_used BIGINT NOT NULL,
  sequence BIGINT NOT NULL,
  head TEXT NOT NULL,
  stored_bytes BIGINT NOT NULL,
  origin_session TEXT NOT NULL,
  origin_sequence BIGINT NOT NULL,
  origin_record TEXT NOT NULL,
  provider TEXT NOT NULL,
  box TEXT NOT NULL,
  parts_sum BLOB NOT NULL,
  version BIGINT NOT NULL,
  claimed BIGINT NOT NULL, -- See lease.go.
  interrupted BIGINT NOT NULL DEFAULT 0
);
CREATE UNIQUE INDEX sessions_by_name ON sessions (owner, name);
CREATE INDEX sessions_by_owner ON sessions (owner, id);
-- An index on last_used would be rewritten by every call, for the sake of a rare scan.

CREATE TABLE calls (
  session TEXT NOT NULL,
  sequence BIGINT NOT NULL,
  request_id TEXT NOT NULL,
  record BLOB, -- NULL for a claim.
  answer BLOB NOT NULL,
  request BLOB NOT NULL,
  PRIMARY KEY (session, sequence),
  UNIQUE (session, request_id)
);

CREATE TABLE journal (
  session TEXT NOT NULL,
  place BIGINT NOT NULL,
  entry BLOB NOT NULL,
  PRIMARY KEY (session, place)
);

CREATE TABLE parts (
  session TEXT NOT NULL,
  name BLOB NOT NULL,
  value BLOB NOT NULL,
  PRIMARY KEY (session, name)
);

CREATE TABLE pieces (
  blob_id TEXT NOT NULL,
  place BIGINT NOT NULL,
  session TEXT NOT NULL,
  value BLOB NOT NULL,
  PRIMARY KEY (blob_id, place)
);
CREATE INDEX pieces_by_session ON pieces (session);

-- Blobs that nothing points to, and when they may be deleted.
CREATE TABLE loose (
  blob_id TEXT PRIMARY KEY,
  due BIGINT NOT NULL
);

-- Sessions that are gone from the table sessions, and may still have rows in others.
CREATE TABLE ended (
  session TEXT PRIMARY KEY
);

CREATE TABLE assets (
  name TEXT PRIMARY KEY,
  value BLOB NOT NULL
);

-- The row with an empty end_user is the owner's whole.
CREATE TABLE usage (
  owner BLOB NOT NULL,
  end_user BLOB NOT NULL,
  sessions BIGINT NOT NULL,
  bytes BIGINT NOT NULL,
  PRIMARY KEY (owner, end_user)
);
