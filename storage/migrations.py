"""The schema, as a list that only ever grows. Times are milliseconds; costs are millionths of a dollar."""

MIGRATIONS: dict[str, str] = {
    "tasks and their record": """
        CREATE TABLE tasks (
            id TEXT PRIMARY KEY,
            workspace TEXT NOT NULL,
            agent TEXT NOT NULL,
            origin TEXT NOT NULL,
            parent TEXT REFERENCES tasks (id),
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
            cost BIGINT NOT NULL,
            PRIMARY KEY (workspace, day, agent)
        )
    """,
    "inbox and outbox": """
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
        CREATE INDEX outbox_pending ON outbox (workspace, account, lane) WHERE pending = 1;
        CREATE INDEX outbox_messages ON outbox (workspace, account, room, message) WHERE message IS NOT NULL;

        CREATE TABLE notes (
            workspace TEXT NOT NULL,
            owner TEXT NOT NULL,
            name TEXT NOT NULL,
            value TEXT NOT NULL,
            PRIMARY KEY (workspace, owner, name)
        )
    """,
    "audit log": """
        CREATE TABLE audit (
            workspace TEXT NOT NULL,
            at BIGINT NOT NULL,
            action TEXT NOT NULL,
            actor TEXT NOT NULL,
            route TEXT NOT NULL,
            task TEXT REFERENCES tasks (id),
            detail TEXT NOT NULL
        );
        CREATE INDEX audit_by_time ON audit (workspace, at)
    """,
}
