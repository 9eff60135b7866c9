-- What each node last said of its processes. It is apart from nodes, which every report's
-- transaction reads. summary is a store.WorkforceSummary and seats a list of wire.Seat, both as
-- JSON. seed is the node's secret, sealed by the node under the fleet's seed.
CREATE TABLE workforces (
    node    TEXT PRIMARY KEY,
    summary TEXT NOT NULL,
    seats   TEXT NOT NULL,
    seed    BYTEA
);
