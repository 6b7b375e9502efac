CREATE TABLE memory (
    workspace TEXT NOT NULL,
    id TEXT NOT NULL,
    agent TEXT NOT NULL,
    line TEXT NOT NULL,
    author TEXT NOT NULL,
    author_name TEXT NOT NULL,
    task TEXT,
    platform TEXT NOT NULL,
    room TEXT,
    created_at BIGINT NOT NULL,
    PRIMARY KEY (workspace, id)
);
