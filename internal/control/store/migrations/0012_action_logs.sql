-- What tenants' actions have logged. A row is some lines of one tenant and one kind: 0 for
-- the console, 1 for failures. seq is its last line's number: the time of storing in
-- microseconds, or else the next that is free. total is the running size of that tenant's
-- rows of that kind, by which they are pruned. Backups carry neither table.
CREATE TABLE action_logs (
    seq    BIGINT PRIMARY KEY,
    tenant TEXT NOT NULL,
    kind   BIGINT NOT NULL,
    life   BIGINT NOT NULL,
    size   BIGINT NOT NULL,
    total  BIGINT NOT NULL,
    sealed BYTEA NOT NULL
);
CREATE INDEX action_logs_by_tenant ON action_logs (tenant, kind, seq);

-- One row: the size of them all.
CREATE TABLE action_logs_size (
    size BIGINT NOT NULL
);
INSERT INTO action_logs_size VALUES (0);
