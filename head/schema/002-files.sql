-- The files that configurations name, secrets among them, by their SHA-256.
CREATE TABLE source_contents (
    digest BLOB PRIMARY KEY,
    data BLOB
);

CREATE TABLE revision_sources (
    revision INTEGER NOT NULL,
    name TEXT NOT NULL,
    digest BLOB NOT NULL,
    PRIMARY KEY (revision, name)
) WITHOUT ROWID;
