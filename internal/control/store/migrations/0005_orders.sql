-- Upgrades and rebuilds. At most one is running, and it is the latest. body is the
-- whole order, as JSON. part is what node is to carry out now, so that the feed
-- need not read the rest. tended is when a control last looked at it.
CREATE TABLE orders (
    number  BIGINT PRIMARY KEY,
    id      TEXT NOT NULL UNIQUE,
    running BOOLEAN NOT NULL,
    tended  BIGINT NOT NULL,
    node    TEXT NOT NULL,
    part    TEXT NOT NULL,
    body    TEXT NOT NULL
);
