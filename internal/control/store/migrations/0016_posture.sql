-- One row: when the newest backup that was completed began, or 0.
CREATE TABLE last_backup (
    began BIGINT NOT NULL
);
INSERT INTO last_backup VALUES (0);

-- When each drill last passed and last failed, or 0. ran is the later of the two.
CREATE TABLE drills (
    name   TEXT PRIMARY KEY,
    passed BIGINT NOT NULL,
    failed BIGINT NOT NULL,
    ran    BIGINT NOT NULL
);
