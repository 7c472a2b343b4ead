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
  -- The name of the row of groups that counts it. NULL in a space with no group bounds.
  in_group BLOB,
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

-- What each group holds, in the spaces that have group bounds.
CREATE TABLE groups (
  space TEXT NOT NULL,
  -- The group's length, a colon and the group.
  name  BLOB NOT NULL,
  keys  INTEGER NOT NULL,
  bytes INTEGER NOT NULL,
  PRIMARY KEY (space, name)
) STRICT, WITHOUT ROWID;

CREATE TRIGGER group_entry_added AFTER INSERT ON entries WHEN new.in_group IS NOT NULL BEGIN
  INSERT INTO groups VALUES (new.space, new.in_group, 1, 128 + length(new.field) + length(new.value))
    ON CONFLICT DO UPDATE SET keys = keys + 1, bytes = bytes + excluded.bytes;
END;

CREATE TRIGGER group_entry_changed AFTER UPDATE OF value ON entries WHEN old.in_group IS NOT NULL BEGIN
  UPDATE groups SET bytes = bytes + length(new.value) - length(old.value) WHERE space = old.space AND name = old.in_group;
END;

CREATE TRIGGER group_entry_removed AFTER DELETE ON entries WHEN old.in_group IS NOT NULL BEGIN
  UPDATE groups SET keys = keys - 1, bytes = bytes - 128 - length(old.field) - length(old.value) WHERE space = old.space AND name = old.in_group;
  DELETE FROM groups WHERE space = old.space AND name = old.in_group AND keys = 0;
END;

-- What processes have lately said to each other. The last row is never deleted, so ids rise by one.
CREATE TABLE messages (
  id     INTEGER PRIMARY KEY,
  sent   INTEGER NOT NULL,
  origin TEXT NOT NULL,
  topic  TEXT NOT NULL,
  body   BLOB
) STRICT;
