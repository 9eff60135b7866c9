-- Where each kind of platform data stands. body is a Track.
CREATE TABLE data_tracks (
    kind TEXT PRIMARY KEY,
    body TEXT NOT NULL
);

-- Its versions. body is a wire.DataVersion.
CREATE TABLE data_versions (
    kind    TEXT NOT NULL,
    version BIGINT NOT NULL,
    body    TEXT NOT NULL,
    PRIMARY KEY (kind, version)
);

-- Their files, by digest. One that no version needs is kept until claimed, for an upload.
CREATE TABLE data_files (
    sha256  TEXT PRIMARY KEY,
    claimed BIGINT NOT NULL
);
CREATE TABLE data_chunks (
    sha256  TEXT NOT NULL,
    number  BIGINT NOT NULL,
    content BYTEA NOT NULL,
    PRIMARY KEY (sha256, number)
);
