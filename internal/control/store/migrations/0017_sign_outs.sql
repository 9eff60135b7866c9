-- The console's sessions that were ended early. began tells a token's sessions
-- apart. A row that is sweeping also ends every session which began before it.
CREATE TABLE sign_outs (
    token    TEXT NOT NULL,
    began    BIGINT NOT NULL,
    sweeping BOOLEAN NOT NULL,
    PRIMARY KEY (token, began)
);
