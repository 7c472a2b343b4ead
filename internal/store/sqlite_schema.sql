-- Format 1. Times are Unix milliseconds.

CREATE TABLE spaces (
  name    TEXT PRIMARY KEY,
  -- The triggers below keep these two, for the space's bounds.
  keys    INTEGER NOT NULL DEFAULT 0,
  bytes   INTEGER NOT NULL DEFAULT 0,
  -- 1 once a process has watched a key. From then on, each write is also a message.
  watched INTEGER NOT NULL DEFAULT 0
) STRICT, WITHOUT ROWID;

CREATE TABLE entries (
  space    TEXT NOT NULL,
  -- The group's length, a colon, the group and the name.
  field    BLOB NOT NULL,
  -- NULL for never.
  expires  INTEGER,
  -- The caller whose share it counts against, or NULL.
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

-- What each owner holds.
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

-- What processes have lately said to each other. The last row is never deleted, so ids rise by one.
CREATE TABLE messages (
  id     INTEGER PRIMARY KEY,
  sent   INTEGER NOT NULL,
  origin TEXT NOT NULL,
  topic  TEXT NOT NULL,
  body   BLOB
) STRICT;
