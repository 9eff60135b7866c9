-- body is a wire.Incident as its node last gave it, and place its Place. ended is 0
-- while it is open. lapsed says that control ended it, since the node had lost it.
CREATE TABLE incidents (
    id     TEXT PRIMARY KEY,
    place  TEXT NOT NULL,
    node   TEXT NOT NULL,
    tenant TEXT NOT NULL,
    state  TEXT NOT NULL,
    ended  BIGINT NOT NULL,
    lapsed BOOLEAN NOT NULL,
    body   TEXT NOT NULL
);
CREATE INDEX incidents_by_place ON incidents (place);
CREATE INDEX incidents_by_tenant ON incidents (tenant, place);
CREATE INDEX incidents_by_end ON incidents (ended, node);

-- The operator's latest quarantine or release of each tenant.
CREATE TABLE mandates (
    tenant  TEXT PRIMARY KEY,
    id      TEXT NOT NULL,
    hold    BOOLEAN NOT NULL,
    reason  TEXT NOT NULL,
    created BIGINT NOT NULL,
    seq     BIGINT NOT NULL
);

-- Events that the webhook has yet to take. body is a wire.Event.
CREATE TABLE outbox (
    number  BIGINT PRIMARY KEY,
    created BIGINT NOT NULL,
    body    TEXT NOT NULL
);

-- One row: how their delivery stands. See store.Courier.
CREATE TABLE courier (
    last_number BIGINT NOT NULL,
    delivered   BIGINT NOT NULL,
    dropped     BIGINT NOT NULL,
    failures    BIGINT NOT NULL,
    last_error  TEXT NOT NULL,
    due         BIGINT NOT NULL,
    holder      TEXT NOT NULL
);
INSERT INTO courier VALUES (0, 0, 0, 0, '', 0, '');

-- The site of a node that has a peer address.
ALTER TABLE nodes ADD COLUMN layer_of TEXT;
CREATE INDEX nodes_by_site ON nodes (layer_of, name);
