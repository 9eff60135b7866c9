-- Times are Unix milliseconds. Columns named "sealed" are encrypted under the key file.

-- One row. Totals are kept here so that nothing has to count tenants.
CREATE TABLE counters (
    last_seq  BIGINT NOT NULL,
    applied   BIGINT NOT NULL,
    tenants   BIGINT NOT NULL,
    templates BIGINT NOT NULL,
    domains   BIGINT NOT NULL
);
INSERT INTO counters VALUES (0, 0, 0, 0, 0);

CREATE TABLE secrets (
    name   TEXT PRIMARY KEY,
    sealed BYTEA NOT NULL
);

-- Every version, and with it its rollout. A version took the sequence numbers
-- from first_seq to id; first_seq is 0 where it changed no tenant. A deletion
-- has no body.
CREATE TABLE versions (
    id        BIGINT PRIMARY KEY,
    first_seq BIGINT NOT NULL,
    kind      TEXT NOT NULL,
    name      TEXT NOT NULL,
    version   BIGINT NOT NULL,
    created   BIGINT NOT NULL,
    sealed    BYTEA,
    UNIQUE (name, kind, version)
);

CREATE TABLE rejections (
    version_id BIGINT PRIMARY KEY,
    reason     TEXT NOT NULL
);

-- The newest version of each document. A deleted one keeps its row, so that its
-- version numbers go on and an absent node learns of the deletion. Tenants in
-- order of seq are the change log; a template's seq is 0.
CREATE TABLE documents (
    kind          TEXT NOT NULL,
    name          TEXT NOT NULL,
    version       BIGINT NOT NULL,
    version_id    BIGINT NOT NULL,
    live          BOOLEAN NOT NULL,
    seq           BIGINT NOT NULL,
    updated       BIGINT NOT NULL,
    template      TEXT NOT NULL,
    source        TEXT NOT NULL,
    source_digest BYTEA,
    hosts         TEXT NOT NULL,
    PRIMARY KEY (kind, name)
);
CREATE INDEX documents_by_seq ON documents (seq);
CREATE INDEX documents_by_template ON documents (template, version_id) WHERE template <> '';

-- Each opening of the store that took sequence numbers, and the first that it took.
CREATE TABLE epochs (
    first_seq BIGINT PRIMARY KEY,
    id        TEXT NOT NULL UNIQUE
);

CREATE TABLE claims (
    host   TEXT PRIMARY KEY,
    tenant TEXT NOT NULL
);

CREATE TABLE certificates (
    host     TEXT PRIMARY KEY,
    renew_at BIGINT NOT NULL,
    chain    TEXT NOT NULL,
    sealed   BYTEA NOT NULL
);
CREATE INDEX certificates_by_renewal ON certificates (renew_at);

CREATE TABLE nodes (
    name     TEXT PRIMARY KEY,
    applied  BIGINT NOT NULL,
    reported BIGINT NOT NULL
);

CREATE TABLE tokens (
    name   TEXT PRIMARY KEY,
    hash   BYTEA NOT NULL,
    origin TEXT NOT NULL
);
