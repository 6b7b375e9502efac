CREATE VIRTUAL TABLE conclusions USING fts5 (
    workspace UNINDEXED, task UNINDEXED, text, tokenize = 'porter unicode61'
);
