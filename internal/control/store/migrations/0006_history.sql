-- A rollback to a time reads only what has landed since.
CREATE INDEX landings_by_time ON landings (landed);
