ALTER TABLE tasks ADD COLUMN awaits TEXT;
CREATE INDEX tasks_by_event ON tasks (workspace, awaits) WHERE awaits IS NOT NULL;
