-- Whether the journal exists.
SELECT count(*) FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE n.nspname = 'setpiece' AND c.relname = 'journal';

-- Tables. A partition counts as part of its table, and an extension's tables are not the app's.
SELECT c.oid, n.nspname, c.relname,
    CASE WHEN pg_table_is_visible(c.oid) THEN c.relname::text ELSE n.nspname || '.' || c.relname END,
    c.relhasrules OR c.relkind = 'p'
        OR c.oid IN (SELECT tgrelid FROM pg_trigger WHERE NOT tgisinternal),
    has_schema_privilege(n.oid, 'USAGE') AND has_table_privilege(c.oid, 'SELECT')
        AND NOT row_security_active(c.oid),
    NULL,
    CASE WHEN c.relkind = 'r' AND c.relhassubclass THEN c.oid END
FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE c.relkind IN ('r', 'p') AND NOT c.relispartition AND c.relpersistence <> 't'
    AND n.nspname NOT IN ('pg_catalog', 'information_schema')
    AND (n.nspname, c.relname) <> ('setpiece', 'journal')
    AND c.oid NOT IN (SELECT objid FROM pg_depend WHERE classid = 'pg_class'::regclass AND deptype = 'e')
ORDER BY 4;

-- Columns, with each domain followed down to its base type.
WITH RECURSIVE domains AS (
    SELECT oid, typbasetype AS base, typtypmod AS modifier, typnotnull AS not_null, typdefault AS fallback
    FROM pg_type WHERE typtype = 'd'
    UNION ALL
    SELECT d.oid, t.typbasetype, greatest(d.modifier, t.typtypmod), d.not_null OR t.typnotnull,
        coalesce(d.fallback, t.typdefault)
    FROM domains d JOIN pg_type t ON t.oid = d.base AND t.typtype = 'd'
), unordered AS (
    -- The columns whose sequence counts down or starts again.
    SELECT refobjid, refobjsubid FROM pg_depend JOIN pg_sequence ON seqrelid = objid
    WHERE classid = 'pg_class'::regclass AND (seqincrement < 0 OR seqcycle)
)
SELECT a.attrelid, a.attname, format_type(t.oid, coalesce(d.modifier, a.atttypmod)),
    NOT (a.attnotnull OR coalesce(d.not_null, false)),
    CASE WHEN a.attidentity = '' THEN coalesce(pg_get_expr(f.adbin, f.adrelid), d.fallback)
        ELSE format('nextval(%L)', (
            SELECT min(objid)::regclass FROM pg_depend
            WHERE refclassid = 'pg_class'::regclass AND refobjid = a.attrelid AND refobjsubid = a.attnum
                AND classid = 'pg_class'::regclass AND deptype = 'i'
        ))
    END,
    CASE WHEN a.attgenerated <> '' THEN 'computed'
        WHEN (a.attrelid, a.attnum) IN (SELECT * FROM unordered) THEN NULL
        WHEN t.typcategory = 'N' AND (a.attidentity <> '' OR pg_get_expr(f.adbin, f.adrelid) LIKE 'nextval(%::regclass)')
            THEN 'serial'
    END,
    CASE WHEN t.typcategory IN ('E', 'A') THEN
        (SELECT json_agg(enumlabel ORDER BY enumsortorder) FROM pg_enum WHERE enumtypid IN (t.oid, t.typelem))
    END
FROM pg_attribute a
JOIN pg_class c ON c.oid = a.attrelid AND c.relkind IN ('r', 'p') AND NOT c.relispartition
LEFT JOIN domains d ON d.oid = a.atttypid
JOIN pg_type t ON t.oid = coalesce(d.base, a.atttypid) AND t.typtype <> 'd'
LEFT JOIN pg_attrdef f ON f.adrelid = a.attrelid AND f.adnum = a.attnum
WHERE a.attrelid >= 16384 AND a.attnum > 0 AND NOT a.attisdropped
ORDER BY a.attrelid, a.attnum;

-- Indexes: table, index, column, whether unique, whether partial, expression.
SELECT i.indrelid, i.indexrelid, a.attname, i.indisunique, i.indpred IS NOT NULL OR NOT i.indisvalid,
    CASE WHEN a.attname IS NULL THEN pg_get_indexdef(i.indexrelid, k.position::int, false) END
FROM pg_index i
CROSS JOIN unnest(i.indkey::int2[]) WITH ORDINALITY AS k (number, position)
LEFT JOIN pg_attribute a ON a.attrelid = i.indrelid AND a.attnum = k.number
WHERE i.indrelid >= 16384 AND k.position <= i.indnkeyatts
ORDER BY i.indrelid, i.indisprimary DESC, i.indexrelid, k.position;

-- Foreign keys: table, key, column, parent, its column, whether it sets null.
SELECT coalesce(pg_partition_root(c.conrelid)::oid, c.conrelid), c.oid, a.attname,
    coalesce(pg_partition_root(c.confrelid)::oid, c.confrelid), p.attname, c.confdeltype = 'n'
FROM pg_constraint c
CROSS JOIN unnest(c.conkey, c.confkey) WITH ORDINALITY AS k (number, parent_number, position)
JOIN pg_attribute a ON a.attrelid = c.conrelid AND a.attnum = k.number
JOIN pg_attribute p ON p.attrelid = c.confrelid AND p.attnum = k.parent_number
WHERE c.contype = 'f' AND c.conparentid = 0
ORDER BY c.oid, k.position;

-- Checks: table, name, definition, and the column if it is a domain's. A row must also fit a partition.
WITH RECURSIVE domains AS (
    SELECT oid, oid AS ancestor FROM pg_type WHERE typtype = 'd'
    UNION ALL
    SELECT d.oid, t.typbasetype FROM domains d JOIN pg_type t ON t.oid = d.ancestor AND t.typtype = 'd'
)
SELECT a.attrelid, c.conname::text, pg_get_constraintdef(c.oid), a.attname
FROM domains d
JOIN pg_constraint c ON c.contypid = d.ancestor AND c.contype = 'c'
JOIN pg_attribute a ON a.atttypid = d.oid AND a.attrelid >= 16384
UNION ALL
SELECT conrelid, conname, pg_get_constraintdef(oid), NULL FROM pg_constraint WHERE contype = 'c' AND conrelid <> 0
UNION ALL
SELECT pg_partition_root(oid)::oid, 'partitions',
    'CHECK (' || string_agg(coalesce(pg_get_partition_constraintdef(oid), 'true'), ' OR ' ORDER BY oid) || ')', NULL
FROM pg_class WHERE relispartition AND relkind IN ('r', 'f')
GROUP BY 1
ORDER BY 1, 2, 4
