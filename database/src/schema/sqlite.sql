-- Whether the journal exists.
SELECT count(*) FROM sqlite_schema WHERE name = '_setpiece_journal';

-- Tables, without virtual ones and those that hold their data. SQLite ignores the case of names.
SELECT lower(name), NULL, name, name,
    lower(name) IN (SELECT lower(tbl_name) FROM sqlite_schema WHERE type = 'trigger'), 1, NULL, NULL
FROM pragma_table_list
WHERE schema = 'main' AND type = 'table' AND name NOT GLOB 'sqlite_*' AND name <> '_setpiece_journal'
ORDER BY name;

-- Columns. A primary key with no index of its own is the row id.
SELECT lower(t.name), c.name, c.type, NOT c."notnull" AND c.pk = 0, c.dflt_value,
    CASE WHEN c.hidden > 1 THEN 'computed'
        WHEN c.pk = 0 OR EXISTS (SELECT 1 FROM pragma_index_list(t.name) WHERE origin = 'pk') THEN NULL
        WHEN t.sql LIKE '%AUTOINCREMENT%' THEN 'serial'
        ELSE 'rowid'
    END,
    NULL
FROM sqlite_schema t, pragma_table_xinfo(t.name) c
WHERE t.type = 'table' AND t.rootpage > 0
ORDER BY t.name, c.cid;

-- Indexes: table, index, column, whether unique, whether partial, expression.
SELECT table_name, index_name, column_name, is_unique, is_partial, expression
FROM (
    SELECT lower(t.name) AS table_name, '' AS index_name, c.name AS column_name, 1 AS is_unique, 0 AS is_partial,
        NULL AS expression, c.pk AS position
    FROM sqlite_schema t, pragma_table_xinfo(t.name) c
    WHERE t.type = 'table' AND t.rootpage > 0 AND c.pk > 0
    UNION ALL
    SELECT lower(t.name), i.name, c.name, i."unique", i.partial,
        (SELECT 'list' || substr(sql, instr(sql, '(')) FROM sqlite_schema WHERE c.name IS NULL AND name = i.name),
        c.seqno
    FROM sqlite_schema t, pragma_index_list(t.name) i, pragma_index_info(i.name) c
    WHERE t.type = 'table' AND t.rootpage > 0 AND i.origin <> 'pk'
)
ORDER BY table_name, index_name, position;

-- Foreign keys: table, key, column, parent, its column, whether it sets null.
SELECT lower(t.name), k.id, k."from", lower(k."table"), k."to", k.on_delete = 'SET NULL'
FROM sqlite_schema t, pragma_foreign_key_list(t.name) k
WHERE t.type = 'table' AND t.rootpage > 0
ORDER BY t.name, k.id DESC, k.seq;

-- Checks, which only the table's own definition has.
SELECT lower(name), NULL, sql, NULL FROM sqlite_schema WHERE type = 'table' AND sql LIKE '%CHECK%'
