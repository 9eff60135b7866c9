-- A tunnel's token is for one life of its tenant. See wire.Entry.Life.
ALTER TABLE tokens ADD COLUMN tunnel TEXT NOT NULL DEFAULT '';
ALTER TABLE tokens ADD COLUMN life BIGINT NOT NULL DEFAULT 0;
CREATE INDEX tunnel_tokens_by_hash ON tokens (hash) WHERE scope = 'tunnel';
CREATE INDEX tunnel_tokens_by_tenant ON tokens (tenant, name) WHERE scope = 'tunnel';

-- The stamp of each wire.Shelf that is not empty.
CREATE TABLE shelves (
    number BIGINT PRIMARY KEY,
    stamp  BIGINT NOT NULL
);
