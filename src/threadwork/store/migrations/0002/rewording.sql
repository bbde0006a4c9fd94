-- The latest text with the version's meaning, if that is not its first: other comments, or another layout.
ALTER TABLE versions ADD COLUMN reworded_source TEXT;
