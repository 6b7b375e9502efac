CREATE TABLE audit (
    workspace TEXT NOT NULL,
    at BIGINT NOT NULL,
    action TEXT NOT NULL,
    actor TEXT NOT NULL,
    route TEXT NOT NULL,
    task TEXT,
    detail TEXT NOT NULL
);
CREATE INDEX audit_by_time ON audit (workspace, at);
