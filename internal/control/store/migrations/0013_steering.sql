-- One row: the latest change to what DNS servers are told of nodes and texts. See store.Bearing.
CREATE TABLE steering (
    seq   BIGINT NOT NULL,
    nonce TEXT NOT NULL
);
INSERT INTO steering VALUES (0, '');

-- Each DNS server's latest request. body is a wire.SteeringState, and seq that of the Bearing that it has.
CREATE TABLE dns_servers (
    name    TEXT PRIMARY KEY,
    domain  TEXT NOT NULL,
    heard   BIGINT NOT NULL,
    expires BIGINT NOT NULL,
    seq     BIGINT NOT NULL,
    body    TEXT NOT NULL
);

-- The nodes and sites that are to get no clients. kind is node or site.
CREATE TABLE drains (
    kind  TEXT NOT NULL,
    name  TEXT NOT NULL,
    since BIGINT NOT NULL,
    actor TEXT NOT NULL,
    PRIMARY KEY (kind, name)
);

-- The TXT records that DNS servers answer DNS-01 challenges with.
CREATE TABLE dns_texts (
    name    TEXT NOT NULL,
    value   TEXT NOT NULL,
    expires BIGINT NOT NULL,
    seq     BIGINT NOT NULL,
    PRIMARY KEY (name, value)
);
CREATE INDEX dns_texts_by_seq ON dns_texts (seq);

-- A standby node's delay in milliseconds. Each request of a DNS server reads those nodes, and no others.
ALTER TABLE nodes ADD COLUMN standby BIGINT NOT NULL DEFAULT 0;
CREATE INDEX nodes_standby ON nodes (name) WHERE standby > 0;
