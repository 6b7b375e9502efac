CREATE TABLE console_people (
    workspace TEXT NOT NULL,
    id TEXT NOT NULL,
    name TEXT NOT NULL,
    standing TEXT NOT NULL,
    PRIMARY KEY (workspace, id)
);

CREATE TABLE console_rooms (
    workspace TEXT NOT NULL,
    id TEXT NOT NULL,
    name TEXT NOT NULL,
    direct BIGINT NOT NULL,
    clock BIGINT NOT NULL,
    PRIMARY KEY (workspace, id)
);
CREATE UNIQUE INDEX console_room_names ON console_rooms (workspace, name) WHERE direct = 0;

CREATE TABLE console_members (
    workspace TEXT NOT NULL,
    room TEXT NOT NULL,
    member TEXT NOT NULL,
    PRIMARY KEY (workspace, room, member)
);

CREATE TABLE console_messages (
    workspace TEXT NOT NULL,
    room TEXT NOT NULL,
    id TEXT NOT NULL,
    thread TEXT NOT NULL,
    at BIGINT NOT NULL,
    body TEXT NOT NULL,
    reaction TEXT NOT NULL,
    PRIMARY KEY (workspace, room, id)
);
CREATE INDEX console_threads ON console_messages (workspace, room, thread, at);
