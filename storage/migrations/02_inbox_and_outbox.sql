CREATE TABLE inbox (
    workspace TEXT NOT NULL,
    account TEXT NOT NULL,
    key TEXT NOT NULL,
    room TEXT NOT NULL,
    position BIGINT NOT NULL,
    payload TEXT,
    unreadable BIGINT NOT NULL DEFAULT 0,
    PRIMARY KEY (workspace, account, key)
);
CREATE INDEX inbox_unread ON inbox (workspace, account, room, position) WHERE payload IS NOT NULL;

CREATE TABLE outbox (
    workspace TEXT NOT NULL,
    key TEXT NOT NULL,
    account TEXT NOT NULL,
    lane TEXT NOT NULL,
    room TEXT,
    person TEXT,
    thread TEXT,
    task TEXT REFERENCES tasks (id),
    step BIGINT NOT NULL,
    wanted TEXT NOT NULL,
    sent TEXT NOT NULL DEFAULT '{}',
    message TEXT,
    pending BIGINT NOT NULL DEFAULT 1,
    created_at BIGINT NOT NULL,
    PRIMARY KEY (workspace, key)
);
CREATE INDEX outbox_pending ON outbox (workspace, lane) WHERE pending <> 0;
CREATE INDEX outbox_messages ON outbox (workspace, account, room, message) WHERE message IS NOT NULL;

CREATE TABLE notes (
    workspace TEXT NOT NULL,
    owner TEXT NOT NULL,
    name TEXT NOT NULL,
    value TEXT NOT NULL,
    PRIMARY KEY (workspace, owner, name)
);
CREATE INDEX outbox_of_task ON outbox (task) WHERE task IS NOT NULL;
