-- A store file of format 1. Every later release must open it.
PRAGMA application_id = 1296257112;
PRAGMA user_version = 1;
PRAGMA journal_mode = WAL;

CREATE TABLE spaces (
  name    TEXT PRIMARY KEY,
  keys    INTEGER NOT NULL DEFAULT 0,
  bytes   INTEGER NOT NULL DEFAULT 0,
  watched INTEGER NOT NULL DEFAULT 0
) STRICT, WITHOUT ROWID;

CREATE TABLE entries (
  space    TEXT NOT NULL,
  field    BLOB NOT NULL,
  expires  INTEGER,
  owner    TEXT,
  value    BLOB NOT NULL,
  PRIMARY KEY (space, field)
) STRICT;

CREATE INDEX entries_by_expiry ON entries (expires) WHERE expires IS NOT NULL;

CREATE TRIGGER entry_added AFTER INSERT ON entries BEGIN
  UPDATE spaces SET keys = keys + 1, bytes = bytes + 128 + length(new.field) + length(new.value) WHERE name = new.space;
END;

CREATE TRIGGER entry_changed AFTER UPDATE OF value ON entries BEGIN
  UPDATE spaces SET bytes = bytes + length(new.value) - length(old.value) WHERE name = new.space;
END;

CREATE TRIGGER entry_removed AFTER DELETE ON entries BEGIN
  UPDATE spaces SET keys = keys - 1, bytes = bytes - 128 - length(old.field) - length(old.value) WHERE name = old.space;
END;

CREATE TABLE owners (
  space TEXT NOT NULL,
  name  TEXT NOT NULL,
  keys  INTEGER NOT NULL,
  bytes INTEGER NOT NULL,
  PRIMARY KEY (space, name)
) STRICT, WITHOUT ROWID;

CREATE TRIGGER owned_entry_added AFTER INSERT ON entries WHEN new.owner IS NOT NULL BEGIN
  INSERT INTO owners VALUES (new.space, new.owner, 1, 128 + length(new.field) + length(new.value))
    ON CONFLICT DO UPDATE SET keys = keys + 1, bytes = bytes + excluded.bytes;
END;

CREATE TRIGGER owned_entry_changed AFTER UPDATE OF value ON entries
WHEN new.owner IS NOT NULL AND (new.owner IS NOT old.owner OR length(new.value) != length(old.value)) BEGIN
  INSERT INTO owners VALUES (new.space, new.owner, 1, 128 + length(new.field) + length(new.value))
    ON CONFLICT DO UPDATE SET keys = keys + 1, bytes = bytes + excluded.bytes;
  UPDATE owners SET keys = keys - 1, bytes = bytes - 128 - length(old.field) - length(old.value) WHERE space = old.space AND name = old.owner;
  DELETE FROM owners WHERE space = old.space AND name = old.owner AND keys = 0;
END;

CREATE TRIGGER owned_entry_removed AFTER DELETE ON entries WHEN old.owner IS NOT NULL BEGIN
  UPDATE owners SET keys = keys - 1, bytes = bytes - 128 - length(old.field) - length(old.value) WHERE space = old.space AND name = old.owner;
  DELETE FROM owners WHERE space = old.space AND name = old.owner AND keys = 0;
END;

CREATE TABLE messages (
  id     INTEGER PRIMARY KEY,
  sent   INTEGER NOT NULL,
  origin TEXT NOT NULL,
  topic  TEXT NOT NULL,
  body   BLOB
) STRICT;

INSERT INTO spaces VALUES ('test', 0, 0, 1);
INSERT INTO entries VALUES ('test', CAST('9:caller:écart' AS BLOB), NULL, NULL, CAST('[1]' AS BLOB));
INSERT INTO entries VALUES ('test', CAST('1:ga' AS BLOB), 2000000060000, NULL, CAST('7' AS BLOB));
INSERT INTO spaces VALUES ('owned', 0, 0, 0);
INSERT INTO entries VALUES ('owned', CAST('1:ga' AS BLOB), NULL, 'ci', CAST('8' AS BLOB));
INSERT INTO messages VALUES (1, 2000000000000, 'SENDER', 'changes:test', CAST('=9:caller:écart' AS BLOB));
INSERT INTO messages VALUES (2, 2000000000000, 'SENDER', 'changes:test', CAST('=1:ga' AS BLOB));
