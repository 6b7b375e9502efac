CREATE TABLE tasks (
    id TEXT PRIMARY KEY,
    workspace TEXT NOT NULL,
    agent TEXT NOT NULL,
    origin TEXT NOT NULL,
    source TEXT NOT NULL,
    parent TEXT,
    home TEXT NOT NULL,
    saga TEXT NOT NULL,
    requester TEXT NOT NULL,
    requester_name TEXT NOT NULL,
    platform TEXT NOT NULL,
    room TEXT NOT NULL,
    thread TEXT,
    direct BIGINT NOT NULL,
    title TEXT NOT NULL,
    state TEXT NOT NULL,
    length BIGINT NOT NULL,
    epoch BIGINT NOT NULL,
    cost BIGINT,
    wake_at BIGINT,
    created_at BIGINT NOT NULL,
    updated_at BIGINT NOT NULL
);
CREATE UNIQUE INDEX task_of_thread ON tasks (workspace, platform, room, thread);
CREATE INDEX tasks_of_requester ON tasks (workspace, requester, created_at);
CREATE INDEX tasks_by_age ON tasks (workspace, created_at);
CREATE INDEX tasks_of_saga ON tasks (workspace, saga) WHERE saga <> id;
CREATE INDEX children ON tasks (workspace, home) WHERE parent IS NOT NULL;
CREATE INDEX tasks_to_wake ON tasks (workspace, wake_at) WHERE wake_at IS NOT NULL;
CREATE INDEX tasks_waiting ON tasks (workspace, created_at)
    WHERE state IN ('approval', 'question', 'unconfirmed');

CREATE TABLE steps (
    workspace TEXT NOT NULL,
    task TEXT NOT NULL REFERENCES tasks (id),
    seq BIGINT NOT NULL,
    version BIGINT NOT NULL,
    body TEXT NOT NULL,
    PRIMARY KEY (task, seq)
);

CREATE TABLE heard (
    workspace TEXT NOT NULL,
    room TEXT NOT NULL,
    message TEXT NOT NULL,
    task TEXT NOT NULL REFERENCES tasks (id),
    PRIMARY KEY (workspace, room, message, task)
);

CREATE TABLE spend (
    workspace TEXT NOT NULL,
    day TEXT NOT NULL,
    agent TEXT NOT NULL,
    own_key BIGINT NOT NULL,
    cost BIGINT NOT NULL,
    tokens BIGINT NOT NULL,
    unpriced_tokens BIGINT NOT NULL,
    PRIMARY KEY (workspace, day, agent, own_key)
);
CREATE INDEX heard_by_task ON heard (task);
