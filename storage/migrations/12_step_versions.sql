-- It is empty, and so costs nothing, until a later release writes here. Each new step version needs its own.
CREATE INDEX steps_after_version_2 ON steps (version) WHERE version > 2;

-- Deleting a person in 0.2.0 could blot out a choice of twelve letters or more. Each field has only one.
UPDATE steps SET body = replace(replace(replace(replace(body,
    '"effect":"[deleted]"', '"effect":"irreversible"'),
    '"verdict":"[deleted]"', '"verdict":"did not happen"'),
    '"ending":"[deleted]"', '"ending":"out_of_budget"'),
    '"because":"[deleted]"', '"because":"monthly budget"')
WHERE replace(body, '"[deleted]"', '') <> body AND replace(body, '"kind":"replied"', '') = body;
