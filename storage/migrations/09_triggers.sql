CREATE TABLE triggers (
    workspace TEXT NOT NULL,
    id TEXT NOT NULL,
    kind TEXT NOT NULL,
    owner TEXT NOT NULL,
    owner_name TEXT NOT NULL,
    settings TEXT NOT NULL,
    configured BIGINT NOT NULL,
    paused TEXT NOT NULL,
    due_at BIGINT,
    last_task TEXT,
    failure TEXT NOT NULL,
    failed_at BIGINT,
    burst_ends BIGINT NOT NULL,
    burst_size BIGINT NOT NULL,
    held TEXT NOT NULL,
    left_out BIGINT NOT NULL,
    created_at BIGINT NOT NULL,
    PRIMARY KEY (workspace, id)
);
CREATE INDEX triggers_of_kind ON triggers (workspace, kind);
CREATE INDEX triggers_due ON triggers (workspace, due_at) WHERE due_at IS NOT NULL;
