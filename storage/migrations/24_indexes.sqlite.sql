CREATE TABLE search_indexes (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    workspace TEXT NOT NULL,
    owner TEXT NOT NULL,
    name TEXT,
    cursor TEXT NOT NULL DEFAULT '',
    complete BIGINT NOT NULL DEFAULT 0,
    reaches BIGINT,
    size BIGINT NOT NULL DEFAULT 0,
    created_at BIGINT NOT NULL,
    watched_since BIGINT NOT NULL,
    UNIQUE (workspace, owner, name)
);
CREATE TABLE search_sources (
    workspace TEXT NOT NULL,
    index_id BIGINT NOT NULL,
    source TEXT NOT NULL,
    version TEXT NOT NULL DEFAULT '',
    problem TEXT NOT NULL DEFAULT '',
    stale BIGINT NOT NULL DEFAULT 0,
    PRIMARY KEY (index_id, source)
) WITHOUT ROWID;
CREATE INDEX search_sources_stale ON search_sources (index_id, stale) WHERE stale = 1;
CREATE TABLE search_messages (
    workspace TEXT NOT NULL,
    index_id BIGINT NOT NULL,
    id TEXT NOT NULL,
    thread TEXT NOT NULL,
    at BIGINT NOT NULL,
    author TEXT NOT NULL,
    name TEXT NOT NULL,
    standing TEXT NOT NULL,
    text TEXT,
    to_agent BIGINT NOT NULL,
    seen_at BIGINT NOT NULL,
    PRIMARY KEY (index_id, id)
);
CREATE INDEX search_messages_of_thread ON search_messages (index_id, thread, at);
CREATE INDEX search_messages_by_age ON search_messages (index_id, at);
CREATE TABLE search_documents (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    workspace TEXT NOT NULL,
    index_id BIGINT NOT NULL,
    source TEXT NOT NULL,
    first_at BIGINT NOT NULL,
    last_at BIGINT NOT NULL,
    aside BIGINT NOT NULL,
    body TEXT NOT NULL,
    tokens TEXT NOT NULL
);
CREATE INDEX search_documents_of_source ON search_documents (index_id, source);
CREATE INDEX search_documents_when ON search_documents (id, first_at, last_at);
CREATE VIRTUAL TABLE search_words USING fts5 (
    tokens, content = 'search_documents', content_rowid = 'id', columnsize = 0, detail = none, tokenize = 'ascii'
);
