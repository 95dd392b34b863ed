-- Whether the journal exists.
SELECT count(*) FROM information_schema.tables WHERE table_schema = database() AND table_name = '_setpiece_journal';

-- Tables. Triggers are hidden from a user who may not make them, so any table may have some.
SELECT t.table_name, NULL, t.table_name, t.table_name, 1, 1,
    CASE WHEN NOT e.transactions <=> 'YES' THEN concat('its engine, ', t.engine, ', has no transactions')
        WHEN r.other IS NOT NULL THEN concat('a table in the database `', r.other, '` refers to it')
    END,
    NULL
FROM information_schema.tables t
LEFT JOIN information_schema.engines e ON e.engine = t.engine
LEFT JOIN (
    SELECT referenced_table_name AS name, min(constraint_schema) AS other
    FROM information_schema.referential_constraints
    WHERE unique_constraint_schema = database() AND constraint_schema <> database()
    GROUP BY referenced_table_name
) r ON r.name = t.table_name
WHERE t.table_schema = database() AND t.table_type IN ('BASE TABLE', 'SYSTEM VERSIONED')
    AND t.table_name <> '_setpiece_journal'
ORDER BY t.table_name;

-- Columns. MariaDB prints a default as SQL, and MySQL prints a constant one bare.
SELECT table_name, column_name, column_type, is_nullable = 'YES',
    CASE WHEN version() LIKE '%MariaDB%' OR extra LIKE '%DEFAULT_GENERATED%' THEN column_default
        ELSE quote(column_default)
    END,
    CASE WHEN extra LIKE '%auto_increment%' THEN 'serial' WHEN generation_expression <> '' THEN 'computed' END,
    NULL
FROM information_schema.columns WHERE table_schema = database()
ORDER BY CAST(table_name AS binary), ordinal_position;

-- Indexes: table, index, column, whether unique, whether partial, expression.
SELECT table_name, index_name, column_name, non_unique = 0, 0, NULL
FROM information_schema.statistics WHERE table_schema = database()
ORDER BY CAST(table_name AS binary), index_name <> 'PRIMARY', index_name, seq_in_index;

-- Foreign keys: table, key, column, parent, its column, whether it sets null.
SELECT table_name, constraint_name, column_name, referenced_table_name, referenced_column_name,
    (table_name, constraint_name) IN (
        SELECT table_name, constraint_name FROM information_schema.referential_constraints
        WHERE constraint_schema = database() AND delete_rule = 'SET NULL'
    )
FROM information_schema.key_column_usage
WHERE table_schema = database() AND referenced_table_schema = database()
ORDER BY CAST(table_name AS binary), constraint_name, ordinal_position;

-- Checks: table, name, definition. Only MariaDB runs the comment, since its names repeat across tables.
SELECT t.table_name, c.constraint_name,
    concat('CHECK (', IF(version() LIKE '%MariaDB%', c.check_clause,
        replace(replace(c.check_clause, '\\''', ''''), '\\\\', '\\')), ')'),
    NULL
FROM information_schema.check_constraints c
JOIN information_schema.table_constraints t ON t.constraint_name = c.constraint_name /*M! AND t.table_name = c.table_name */
WHERE c.constraint_schema = database() AND t.table_schema = database() AND t.constraint_type = 'CHECK'
ORDER BY 1, 2
