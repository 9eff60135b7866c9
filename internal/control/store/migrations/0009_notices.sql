-- Purges, for nodes that have yet to apply them. body is a []wire.PurgeTarget, or empty for
-- the whole tenant. total is the running size of the tenant's rows, by which they are pruned.
CREATE TABLE purges (
    seq    BIGINT PRIMARY KEY,
    tenant TEXT NOT NULL,
    total  BIGINT NOT NULL,
    body   TEXT NOT NULL
);
CREATE INDEX purges_by_tenant ON purges (tenant, total);

-- The ACME challenges that every node answers.
CREATE TABLE challenges (
    host    TEXT NOT NULL,
    type    TEXT NOT NULL,
    token   TEXT NOT NULL,
    answer  TEXT NOT NULL,
    expires BIGINT NOT NULL,
    seq     BIGINT NOT NULL,
    PRIMARY KEY (host, type, token)
);

-- How far each node has applied those two. Only controls that share a database write it.
CREATE TABLE receipts (
    node TEXT PRIMARY KEY,
    log  TEXT NOT NULL,
    seq  BIGINT NOT NULL
);

-- Finds a tenant's last deletion without reading its other versions.
CREATE INDEX versions_deleting ON versions (name, kind, version) WHERE sealed IS NULL;
