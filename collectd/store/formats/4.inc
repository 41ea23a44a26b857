R"sql(
-- All of this stays empty without a bucket.
CREATE TABLE membership (
    host TEXT NOT NULL,         -- this one's id
    bucket TEXT NOT NULL,       -- the id of the store that is there; empty until it has answered
    is_moving INTEGER NOT NULL  -- some of what this store held before is not there yet
) STRICT;

-- How far this host has followed each workspace's log.
CREATE TABLE replicas (
    tenant TEXT NOT NULL,
    workspace TEXT NOT NULL,
    alias TEXT NOT NULL UNIQUE, -- stands for both in the bucket's keys
    lineage TEXT NOT NULL,
    position INTEGER NOT NULL,  -- the number of the last entry that is applied
    entry TEXT NOT NULL,        -- its id
    segment INTEGER NOT NULL,   -- the number of the first entry of its segment
    etag TEXT NOT NULL,         -- of the head
    due_at INTEGER,             -- when the log is to be compacted
    is_broken INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (tenant, workspace)
) STRICT, WITHOUT ROWID;
CREATE INDEX replicas_by_due ON replicas (due_at) WHERE due_at IS NOT NULL;

-- Where the bucket has each blob.
CREATE TABLE objects (
    path TEXT PRIMARY KEY,
    tenant TEXT NOT NULL,
    workspace TEXT NOT NULL,
    name TEXT NOT NULL,         -- empty if the blob was damaged before it could be sent
    size INTEGER NOT NULL,
    sha256 TEXT NOT NULL
) STRICT, WITHOUT ROWID;
CREATE INDEX objects_by_owner ON objects (tenant, workspace);

ALTER TABLE jobs ADD COLUMN host TEXT NOT NULL DEFAULT '';  -- which alone may start it
ALTER TABLE jobs ADD COLUMN is_cancelled INTEGER NOT NULL DEFAULT 0;  -- by another, while it runs
ALTER TABLE jobs ADD COLUMN batch TEXT NOT NULL DEFAULT '';  -- or new, submitted or claimed
)sql",
