CREATE TABLE conclusions (
    workspace TEXT NOT NULL,
    task TEXT NOT NULL,
    text TEXT NOT NULL,
    words TSVECTOR GENERATED ALWAYS AS (to_tsvector('english', text)) STORED
);
CREATE INDEX conclusions_by_word ON conclusions USING gin (words);
CREATE INDEX conclusions_of_task ON conclusions (task);
