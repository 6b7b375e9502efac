CREATE TABLE held_events (
    workspace TEXT NOT NULL,
    trigger_id TEXT NOT NULL,
    key TEXT NOT NULL,
    position BIGINT NOT NULL,
    author TEXT NOT NULL,
    size BIGINT NOT NULL,
    event TEXT NOT NULL,
    PRIMARY KEY (workspace, trigger_id, key),
    FOREIGN KEY (workspace, trigger_id) REFERENCES triggers (workspace, id) ON DELETE CASCADE
);
CREATE INDEX held_events_in_order ON held_events (workspace, trigger_id, position, size);

INSERT INTO held_events
SELECT workspace, id, value ->> 'key', position,
       coalesce(concat(value #>> '{message,author,platform}', ':') || (value #>> '{message,author,id}'), ''),
       length(CAST(value AS TEXT)), CAST(value AS TEXT)
FROM triggers, json_array_elements(CAST(held AS json)) WITH ORDINALITY AS each (value, position);

ALTER TABLE triggers DROP COLUMN held;
ALTER TABLE triggers DROP COLUMN left_out;

CREATE TABLE webhook_bodies (
    workspace TEXT NOT NULL,
    source TEXT NOT NULL,
    digest TEXT NOT NULL,
    last_at BIGINT NOT NULL,
    identified_at BIGINT,
    PRIMARY KEY (workspace, source, digest)
);
CREATE INDEX webhook_bodies_to_forget ON webhook_bodies (workspace, last_at) WHERE identified_at IS NULL;

INSERT INTO notes
SELECT workspace, 'clock', 'seen', CAST(max(at) AS TEXT)
FROM (SELECT workspace, updated_at AS at FROM tasks UNION ALL SELECT workspace, at FROM audit) AS times
GROUP BY workspace;
