-- One row. Every record whose id is at most `indexed_to` is listed in `names`.
CREATE TABLE state (history_size INTEGER NOT NULL, indexed_to INTEGER NOT NULL);
INSERT INTO state VALUES (0, 0);

-- In order of creation, so that the objects of one commit share a few pages.
CREATE TABLE records (id INTEGER PRIMARY KEY, name TEXT NOT NULL, version INTEGER NOT NULL, record BLOB NOT NULL);
CREATE TABLE names (name TEXT PRIMARY KEY, record INTEGER NOT NULL) WITHOUT ROWID;
CREATE TABLE pages (object TEXT NOT NULL, id INTEGER NOT NULL, page BLOB NOT NULL, PRIMARY KEY (object, id));

-- Family, 0xFF, group, 0xFF, the due time in eight bytes that sort, and the object's name.
CREATE TABLE due (entry BLOB PRIMARY KEY) WITHOUT ROWID;

-- The two shelves are narrow, so that a search for an event id does not read the blocks.
CREATE TABLE blocks (id INTEGER PRIMARY KEY, notes BLOB NOT NULL, bodies BLOB NOT NULL);
CREATE TABLE history (id INTEGER PRIMARY KEY, size INTEGER NOT NULL, pins INTEGER NOT NULL, hashes BLOB NOT NULL);
CREATE TABLE kept (id INTEGER PRIMARY KEY, size INTEGER NOT NULL, pins INTEGER NOT NULL, hashes BLOB NOT NULL);

CREATE TABLE counters (name TEXT PRIMARY KEY, value INTEGER NOT NULL) WITHOUT ROWID;

CREATE TABLE collections (name TEXT PRIMARY KEY, revision INTEGER NOT NULL) WITHOUT ROWID;
CREATE TABLE documents (
    collection TEXT NOT NULL,
    name TEXT NOT NULL,
    version INTEGER NOT NULL,
    value BLOB NOT NULL,
    PRIMARY KEY (collection, name)
);
CREATE INDEX documents_by_version ON documents (collection, version);
