CREATE TABLE errands (
    workspace TEXT NOT NULL,
    id TEXT PRIMARY KEY,
    account TEXT NOT NULL,
    question TEXT NOT NULL,
    answer TEXT,
    created_at BIGINT NOT NULL
);
