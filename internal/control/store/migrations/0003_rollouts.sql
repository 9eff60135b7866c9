-- A release is a pair of IDs in versions: a tenant's, and its template's or 0.

-- What every stage serves of each tenant. These rows, in order of seq, and the
-- steps of one stage make that stage's change log. A node that has come as far as
-- brief_from should have the release already; 0 means that none should.
CREATE TABLE served (
    name           TEXT PRIMARY KEY,
    seq            BIGINT NOT NULL,
    brief_from     BIGINT NOT NULL,
    live           BOOLEAN NOT NULL,
    version_id     BIGINT NOT NULL,
    template_id    BIGINT NOT NULL,
    prior_version  BIGINT NOT NULL DEFAULT 0,
    prior_template BIGINT NOT NULL DEFAULT 0,
    good_version   BIGINT NOT NULL DEFAULT 0,
    good_template  BIGINT NOT NULL DEFAULT 0,
    quarantined    TEXT NOT NULL DEFAULT '',
    used           BIGINT NOT NULL DEFAULT 0
);
CREATE INDEX served_by_seq ON served (seq);
CREATE INDEX served_by_use ON served (used) WHERE used > 0;

-- The releases that travel through the stages together. See store.Wave.
CREATE TABLE waves (
    id        BIGINT PRIMARY KEY,
    stage     BIGINT NOT NULL,
    phase     TEXT NOT NULL,
    due       BIGINT NOT NULL,
    committed BIGINT NOT NULL,
    places    BIGINT NOT NULL,
    members   BIGINT NOT NULL,
    bulk      BOOLEAN NOT NULL,
    pace      TEXT NOT NULL,
    cause     BIGINT NOT NULL
);
CREATE INDEX waves_by_phase ON waves (phase, stage, bulk, due);
CREATE INDEX waves_by_cause ON waves (cause, pace) WHERE cause > 0;

-- The one release of a tenant that is on its way. See store.Flight.
CREATE TABLE flights (
    name        TEXT PRIMARY KEY,
    wave        BIGINT NOT NULL,
    place       BIGINT NOT NULL,
    live        BOOLEAN NOT NULL,
    version_id  BIGINT NOT NULL,
    template_id BIGINT NOT NULL,
    since       BIGINT NOT NULL,
    pending     BOOLEAN NOT NULL DEFAULT FALSE,
    renewed     BOOLEAN NOT NULL DEFAULT FALSE,
    soaked      BOOLEAN NOT NULL DEFAULT FALSE
);
CREATE INDEX flights_by_wave ON flights (wave, place);
CREATE INDEX flights_pending ON flights (name) WHERE pending;

-- What a wave last asked of a stage. Its flight at place P has the sequence number
-- last_seq - places + 1 + P.
CREATE TABLE steps (
    wave       BIGINT NOT NULL,
    stage      BIGINT NOT NULL,
    last_seq   BIGINT NOT NULL,
    places     BIGINT NOT NULL,
    preparing  BOOLEAN NOT NULL,
    brief_from BIGINT NOT NULL,
    PRIMARY KEY (wave, stage)
);
CREATE INDEX steps_by_seq ON steps (stage, last_seq);

-- A template's version on its way through its tenants. See store.Sweep.
CREATE TABLE sweeps (
    template   TEXT PRIMARY KEY,
    version_id BIGINT NOT NULL,
    phase      TEXT NOT NULL,
    after_id   BIGINT NOT NULL
);

-- When each version first became live everywhere, and under which template.
CREATE TABLE landings (
    version_id  BIGINT PRIMARY KEY,
    template_id BIGINT NOT NULL,
    landed      BIGINT NOT NULL
);

-- The tenants that a template's version failed for.
CREATE TABLE strikes (
    version_id BIGINT NOT NULL,
    name       TEXT NOT NULL,
    severe     BOOLEAN NOT NULL,
    reason     TEXT NOT NULL,
    PRIMARY KEY (version_id, name)
);

-- Hosts that a tenant has given up in a change that has yet to land.
CREATE TABLE vacated (
    host   TEXT PRIMARY KEY,
    tenant TEXT NOT NULL
);
CREATE INDEX vacated_by_tenant ON vacated (tenant);

-- All that the store held before it had stages counts as live and good.
INSERT INTO served (name, seq, brief_from, live, version_id, template_id, good_version, good_template)
SELECT d.name, d.seq, 0, d.live, d.version_id, COALESCE(t.version_id, 0), d.version_id, COALESCE(t.version_id, 0)
FROM documents d LEFT JOIN documents t ON t.kind = 'template' AND t.name = d.template
WHERE d.kind = 'tenant';
INSERT INTO landings
SELECT v.id, COALESCE(s.template_id, 0), v.created FROM versions v LEFT JOIN served s ON s.name = v.name AND s.version_id = v.id
WHERE v.id NOT IN (SELECT version_id FROM rejections);

DROP INDEX documents_by_seq;
ALTER TABLE documents DROP COLUMN seq;
-- After a failure a document returns to an earlier version. latest is its highest.
ALTER TABLE documents ADD COLUMN latest BIGINT NOT NULL DEFAULT 0;
ALTER TABLE documents ADD COLUMN restricted BOOLEAN NOT NULL DEFAULT FALSE;
UPDATE documents SET latest = version;

ALTER TABLE versions DROP COLUMN first_seq;
ALTER TABLE versions ADD COLUMN restricted BOOLEAN NOT NULL DEFAULT FALSE;
ALTER TABLE versions ADD COLUMN actor TEXT NOT NULL DEFAULT '';
ALTER TABLE versions ADD COLUMN note TEXT NOT NULL DEFAULT '';

ALTER TABLE rejections ADD COLUMN state TEXT NOT NULL DEFAULT 'rejected';
ALTER TABLE rejections ADD COLUMN failed BIGINT NOT NULL DEFAULT 0;
CREATE INDEX rejections_by_time ON rejections (failed);

ALTER TABLE counters DROP COLUMN applied;
ALTER TABLE counters ADD COLUMN last_write BIGINT NOT NULL DEFAULT 0;

-- info is a wire.NodeInfo and holding a list of wire.Hold, both as JSON.
ALTER TABLE nodes ADD COLUMN expires BIGINT NOT NULL DEFAULT 0;
ALTER TABLE nodes ADD COLUMN advanced BIGINT NOT NULL DEFAULT 0;
ALTER TABLE nodes ADD COLUMN info TEXT NOT NULL DEFAULT '{}';
ALTER TABLE nodes ADD COLUMN holding TEXT NOT NULL DEFAULT '[]';
