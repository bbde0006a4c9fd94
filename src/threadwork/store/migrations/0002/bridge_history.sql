-- What was said in the conversation before this is never read from its history. Null if it is not known.
ALTER TABLE bridge_links ADD COLUMN since_ms BIGINT;
UPDATE bridge_links SET since_ms = (
    SELECT MAX(at_ms) FROM bridge_messages
    WHERE bridge_messages.bridge = bridge_links.bridge AND bridge_messages.conversation = bridge_links.conversation
);
