-- A tunnel's token is for one lineage of its tenant. See wire.Entry.Lineage.
ALTER TABLE tokens ADD COLUMN tunnel TEXT NOT NULL DEFAULT '';
ALTER TABLE tokens ADD COLUMN lineage BIGINT NOT NULL DEFAULT 0;
CREATE INDEX tunnel_tokens_by_hash ON tokens (hash) WHERE scope = 'tunnel';
CREATE INDEX tunnel_tokens_by_tenant ON tokens (tenant, name) WHERE scope = 'tunnel';

-- The stamp of each wire.Shelf that is not empty.
CREATE TABLE shelves (
    number BIGINT PRIMARY KEY,
    stamp  BIGINT NOT NULL
);

-- A tenant's lineage, from a version until the next row. Before the first it is 0.
CREATE TABLE lineages (
    name    TEXT NOT NULL,
    version BIGINT NOT NULL,
    lineage BIGINT NOT NULL,
    PRIMARY KEY (name, version)
);

-- The tunnels' tokens that were revoked, as against lost with a database.
CREATE TABLE revocations (
    hash BYTEA PRIMARY KEY
);
