-- Each host that wants a certificate by ACME, or lately did. See store.Issuance. The
-- certificate itself is in certificates, and the key of an order under way in secrets.
CREATE TABLE issuance (
    host       TEXT PRIMARY KEY,
    tenant     TEXT NOT NULL,
    state      TEXT NOT NULL,
    lane       BIGINT NOT NULL,
    due        BIGINT NOT NULL,
    holder     TEXT NOT NULL,
    imported   BIGINT NOT NULL,
    issuer     TEXT NOT NULL,
    expires    BIGINT NOT NULL,
    renew_at   BIGINT NOT NULL,
    attempts   BIGINT NOT NULL,
    last_error TEXT NOT NULL,
    progress   TEXT NOT NULL
);
CREATE INDEX issuance_by_state ON issuance (state, host);
CREATE INDEX issuance_by_tenant ON issuance (tenant, host);
CREATE INDEX issuance_by_due ON issuance (tenant, lane, due);
CREATE INDEX issuance_by_holder ON issuance (holder) WHERE holder <> '';

-- When each tenant next has a turn in a lane. See store.Lane.
CREATE TABLE issuance_turns (
    tenant TEXT NOT NULL,
    lane   BIGINT NOT NULL,
    due    BIGINT NOT NULL,
    PRIMARY KEY (tenant, lane)
);
CREATE INDEX issuance_turns_by_due ON issuance_turns (lane, due);

-- What has been spent of rate limits, and the pauses that CAs have asked for. See store.Mark.
CREATE TABLE issuance_marks (
    name TEXT PRIMARY KEY,
    ends BIGINT NOT NULL,
    note TEXT NOT NULL
);
CREATE INDEX issuance_marks_by_end ON issuance_marks (ends);
