-- What the API has changed in a document since its file last gave it, as JSON.
CREATE TABLE edits (
    kind  TEXT NOT NULL,
    name  TEXT NOT NULL,
    edits TEXT NOT NULL,
    PRIMARY KEY (kind, name)
);
