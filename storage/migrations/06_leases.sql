CREATE TABLE leases (
    workspace TEXT NOT NULL,
    task TEXT PRIMARY KEY,
    agent TEXT NOT NULL,
    token TEXT,
    until BIGINT NOT NULL,
    its_turn BIGINT NOT NULL
);
