-- How far a member has read. A thread's row outranks its channel's, and stays while replies in it are unread.
CREATE TABLE read_marks (
    member TEXT NOT NULL REFERENCES members (id),
    channel TEXT NOT NULL REFERENCES channels (id),
    -- The id of the thread's root, or empty for the channel. Not a reference: an event may be erased.
    thread TEXT NOT NULL,
    -- Of an event.
    number BIGINT NOT NULL,
    PRIMARY KEY (member, channel, thread)
);
