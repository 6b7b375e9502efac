ALTER TABLE tasks ADD COLUMN waits_for TEXT;
ALTER TABLE tasks ADD COLUMN waits_until BIGINT;
ALTER TABLE tasks ADD COLUMN trigger_id TEXT;
ALTER TABLE tasks ADD COLUMN reported_at BIGINT;
CREATE INDEX reports ON tasks (workspace, trigger_id, reported_at) WHERE reported_at IS NOT NULL;
CREATE INDEX waits_of_requester ON tasks (workspace, requester, waits_until) WHERE waits_until IS NOT NULL;

CREATE TABLE followed_pulls (
    workspace TEXT NOT NULL,
    task TEXT NOT NULL,
    forge TEXT NOT NULL,
    repo TEXT NOT NULL,
    number BIGINT NOT NULL,
    seen TEXT NOT NULL,
    PRIMARY KEY (workspace, forge, repo, number)
);
CREATE INDEX pulls_of_task ON followed_pulls (task);

CREATE TABLE incidents (
    workspace TEXT NOT NULL,
    trigger_id TEXT NOT NULL,
    key TEXT NOT NULL,
    task TEXT NOT NULL,
    heard_at BIGINT NOT NULL,
    PRIMARY KEY (workspace, trigger_id, key)
);
CREATE INDEX incidents_of_task ON incidents (task);
