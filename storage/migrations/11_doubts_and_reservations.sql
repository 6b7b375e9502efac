ALTER TABLE tasks ADD COLUMN in_doubt BIGINT NOT NULL DEFAULT 0;
UPDATE tasks SET in_doubt = 1 WHERE id IN (
    SELECT task FROM steps WHERE body LIKE '%"kind":"unconfirmed"%' OR body LIKE '%"outcome":"unknown"%'
);
CREATE INDEX tasks_in_doubt ON tasks (workspace, home) WHERE in_doubt = 1;

CREATE TABLE reservations (
    workspace TEXT NOT NULL,
    task TEXT PRIMARY KEY REFERENCES tasks (id) ON DELETE CASCADE,
    home TEXT NOT NULL,
    most BIGINT NOT NULL,
    least BIGINT NOT NULL,
    own_key BIGINT NOT NULL,
    queue TEXT,
    made_at BIGINT NOT NULL,
    expires_at BIGINT NOT NULL
);
