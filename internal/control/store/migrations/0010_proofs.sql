-- What tenants have shown of their right to hosts. See store.Proof. due is 0 unless it is pending.
CREATE TABLE proofs (
    tenant     TEXT NOT NULL,
    host       TEXT NOT NULL,
    state      TEXT NOT NULL,
    token      TEXT NOT NULL,
    issued     BIGINT NOT NULL,
    since      BIGINT NOT NULL,
    due        BIGINT NOT NULL,
    last_error TEXT NOT NULL,
    PRIMARY KEY (tenant, host)
);
CREATE INDEX proofs_by_due ON proofs (due) WHERE due > 0;
CREATE INDEX proofs_by_tenant ON proofs (tenant, due) WHERE due > 0;

-- The good certificate that a tenant last gave for a host. See store.Import.
CREATE TABLE imports (
    tenant     TEXT NOT NULL,
    host       TEXT NOT NULL,
    version_id BIGINT NOT NULL,
    digest     TEXT NOT NULL,
    issuer     TEXT NOT NULL,
    begins     BIGINT NOT NULL,
    expires    BIGINT NOT NULL,
    outranks   TEXT NOT NULL,
    PRIMARY KEY (tenant, host)
);

-- Every domain that a stored tenant lists. See store.Domain.
CREATE TABLE domains (
    host        TEXT NOT NULL,
    tenant      TEXT NOT NULL,
    managed     BOOLEAN,
    own_issuer  TEXT NOT NULL DEFAULT '',
    own_begins  BIGINT NOT NULL DEFAULT 0,
    own_expires BIGINT NOT NULL DEFAULT 0,
    state       TEXT NOT NULL DEFAULT '',
    trouble     BOOLEAN NOT NULL DEFAULT FALSE,
    serves      TEXT NOT NULL DEFAULT '',
    expires     BIGINT NOT NULL DEFAULT 0,
    due         BIGINT NOT NULL DEFAULT 1,
    told        TEXT NOT NULL DEFAULT '',
    PRIMARY KEY (host, tenant)
);
INSERT INTO domains (host, tenant) SELECT host, tenant FROM claims;
CREATE INDEX domains_by_state ON domains (state, host, tenant);
CREATE INDEX domains_in_trouble ON domains (host, tenant) WHERE trouble;
CREATE INDEX domains_by_expiry ON domains (expires) WHERE expires > 0;
CREATE INDEX domains_by_due ON domains (due, tenant) WHERE due > 0;

CREATE TABLE domain_counts (
    state   TEXT NOT NULL,
    trouble BOOLEAN NOT NULL,
    hosts   BIGINT NOT NULL,
    PRIMARY KEY (state, trouble)
);

-- The place in the log at which a tenant that has no row in served is to be read again.
ALTER TABLE flights ADD COLUMN relogged BIGINT NOT NULL DEFAULT 0;
CREATE INDEX flights_relogged ON flights (relogged) WHERE relogged > 0;

-- One row: whether ACME was on for all that domains says.
CREATE TABLE domain_settings (
    acme BOOLEAN NOT NULL
);
INSERT INTO domain_settings VALUES (FALSE);
