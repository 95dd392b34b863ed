-- Any change to a catalog row gives it a new xmin. OIDs below 16384 belong to the system.
SELECT count(*), sum(xmin::text::bigint)
FROM (
    SELECT xmin FROM pg_class WHERE oid >= 16384 AND relpersistence <> 't'
    UNION ALL SELECT xmin FROM pg_attribute WHERE attrelid >= 16384 AND attnum > 0
    UNION ALL SELECT xmin FROM pg_attrdef
    UNION ALL SELECT xmin FROM pg_constraint WHERE oid >= 16384
    UNION ALL SELECT xmin FROM pg_trigger WHERE NOT tgisinternal
    UNION ALL SELECT xmin FROM pg_enum
    UNION ALL SELECT xmin FROM pg_namespace
) AS catalog
