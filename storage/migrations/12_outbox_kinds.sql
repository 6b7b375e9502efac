ALTER TABLE outbox ADD COLUMN kind TEXT NOT NULL DEFAULT 'notice';
ALTER TABLE outbox ADD COLUMN about TEXT;

-- Until now only the shape of a key told these apart. A copy of a card is alone in a lane named after it.
UPDATE outbox SET about = substr(key, 1, 16) WHERE task IS NULL AND substr(key, 17, 1) = '.';
UPDATE outbox SET kind = CASE
    WHEN lane = key THEN 'copy'
    WHEN key = task || '.root' THEN 'root'
    WHEN key = task || '.state' THEN 'mark'
    WHEN substr(key, length(key)) = 'r' THEN 'reply'
    WHEN substr(key, length(key)) = 's' THEN 'relay'
    ELSE 'post'
END WHERE task IS NOT NULL OR lane = key;

CREATE INDEX outbox_about ON outbox (about) WHERE about IS NOT NULL;
CREATE INDEX outbox_loose ON outbox (workspace, room, thread) WHERE task IS NULL;
