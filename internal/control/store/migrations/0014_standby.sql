-- What a version says of critical: 1 for true, -1 for false, and 0 for nothing.
ALTER TABLE versions ADD COLUMN critical BIGINT NOT NULL DEFAULT 0;

-- One row, from the first critical version or standby node on. body is a store.Standby.
CREATE TABLE standby (
    followed BIGINT NOT NULL,
    body     TEXT NOT NULL
);

-- What every stage has served of each critical tenant, and when. See store.Tenure.
CREATE TABLE tenures (
    name        TEXT NOT NULL,
    id          BIGINT NOT NULL,
    version_id  BIGINT NOT NULL,
    template_id BIGINT NOT NULL,
    removes     BOOLEAN NOT NULL,
    digest      TEXT NOT NULL,
    began       BIGINT NOT NULL,
    ended       BIGINT NOT NULL,
    undone      BIGINT NOT NULL,
    PRIMARY KEY (name, id)
);

-- The change log of the standby nodes of each delay. See store.Aged.
CREATE TABLE aged (
    delay BIGINT NOT NULL,
    name  TEXT NOT NULL,
    seq   BIGINT NOT NULL,
    due   BIGINT NOT NULL,
    body  TEXT NOT NULL,
    PRIMARY KEY (delay, name)
);
CREATE INDEX aged_by_seq ON aged (delay, seq);
CREATE INDEX aged_by_due ON aged (due) WHERE due > 0;

-- The hosts that the releases in aged list, whoever holds them now.
CREATE TABLE aged_hosts (
    host  TEXT NOT NULL,
    delay BIGINT NOT NULL,
    name  TEXT NOT NULL,
    PRIMARY KEY (host, delay, name)
);

-- Standby nodes' verdicts against what they are to serve. See store.Dissent.
CREATE TABLE dissents (
    node   TEXT NOT NULL,
    name   TEXT NOT NULL,
    since  BIGINT NOT NULL,
    chosen BIGINT NOT NULL,
    reason TEXT NOT NULL,
    PRIMARY KEY (node, name)
);
