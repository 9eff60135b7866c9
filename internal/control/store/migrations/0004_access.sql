-- expires is 0 for never. node_hash is that of the node token which an
-- operator's token trades for, so the one ends with the other.
ALTER TABLE tokens ADD COLUMN scope TEXT NOT NULL DEFAULT 'operator';
ALTER TABLE tokens ADD COLUMN tenant TEXT NOT NULL DEFAULT '';
ALTER TABLE tokens ADD COLUMN created BIGINT NOT NULL DEFAULT 0;
ALTER TABLE tokens ADD COLUMN expires BIGINT NOT NULL DEFAULT 0;
ALTER TABLE tokens ADD COLUMN node_hash BYTEA;
UPDATE tokens SET name = 'startup-operator' WHERE name = 'operator';
CREATE UNIQUE INDEX tokens_by_hash ON tokens (hash);
CREATE INDEX tokens_by_node_hash ON tokens (node_hash);

-- tenant is empty where an entry concerns no one tenant.
CREATE TABLE audit (
    id      BIGINT PRIMARY KEY,
    created BIGINT NOT NULL,
    actor   TEXT NOT NULL,
    action  TEXT NOT NULL,
    target  TEXT NOT NULL,
    tenant  TEXT NOT NULL,
    detail  TEXT NOT NULL
);
CREATE INDEX audit_by_tenant ON audit (tenant, id);

-- Hosts without their first label, which finds those that a wildcard covers.
CREATE INDEX claims_by_parent ON claims (ltrim(host, 'abcdefghijklmnopqrstuvwxyz0123456789-_'));
CREATE INDEX vacated_by_parent ON vacated (ltrim(host, 'abcdefghijklmnopqrstuvwxyz0123456789-_'));
