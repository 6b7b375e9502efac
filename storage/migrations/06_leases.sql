CREATE TABLE leases (
    workspace TEXT NOT NULL,
    task TEXT PRIMARY KEY,
    agent TEXT NOT NULL,
    its_turn BIGINT NOT NULL,
    offered_at BIGINT NOT NULL,
    token TEXT UNIQUE,
    claimed_at BIGINT NOT NULL DEFAULT 0,
    lasts BIGINT NOT NULL DEFAULT 0,
    until BIGINT NOT NULL DEFAULT 0
);

CREATE TABLE lease_reports (
    workspace TEXT NOT NULL,
    task TEXT NOT NULL REFERENCES leases (task) ON DELETE CASCADE,
    id TEXT NOT NULL,
    PRIMARY KEY (task, id)
);
