-- Writes one batch of the queue in one round trip. `batch.rs` describes the arguments, and
-- `postgres_function.rs` fills in what stands between braces, from the columns that it knows.
--
-- It is a function because only there can planner settings be pinned behind a transaction pooler:
-- a plan that was cached while the tables were empty would go on scanning them as they grow.
--
-- It returns one row that says whether the batch was stored, one for each lane, and one for each
-- job that was claimed.
CREATE FUNCTION {name}(
    lane_ids uuid[], lanes {name}_lane_change[], pools {name}_pool_change[], caps {name}_cap[],
    added {name}_instance[], changed {name}_instance[], unchanged {name}_version[],
    calls {name}_call[], orders {name}_order[], notices text[]
) RETURNS TABLE (is_stored boolean, stale uuid[], lane_now {name}_lane, claimed {name}_instance)
LANGUAGE plpgsql
SET plan_cache_mode = force_generic_plan
SET enable_seqscan = off
SET enable_hashjoin = off
SET enable_mergejoin = off
SET enable_bitmapscan = off
SET jit = off
-- Otherwise a backend would go on waiting for a lock long after its caller has given up.
SET lock_timeout = '3s'
AS $$
DECLARE
    -- An empty batch runs the writes too, which shows whether they would work.
    is_test boolean := cardinality(lane_ids) = 0;
    written bigint;
    wanted {name}_order;
    ordered_lane record;
    last_lane_id uuid;
    room bigint;
    front bigint;
    taken {name}_instance[];
    wakes bigint;
    all_taken {name}_instance[] := '{}';
BEGIN
    -- A condition that does not hold raises an error, which undoes this block.
    BEGIN
        -- Several lanes are locked in one order first. A single one is locked by its update.
        IF cardinality(lane_ids) > 1 THEN
            PERFORM FROM unnest(lane_ids) n (id) JOIN lane USING (id)
            ORDER BY n.id FOR NO KEY UPDATE OF lane;
        END IF;

        UPDATE lane SET
            version = lane.version + n.raises_version::integer,
            sequence = lane.sequence + 1,
            downs_due_at = least(lane.downs_due_at, n.downs_due_at),
            ups_due_at = least(lane.ups_due_at, n.ups_due_at),
            refills_due_at = least(lane.refills_due_at, n.refills_due_at),
            used_at = coalesce(n.used_at, lane.used_at),
            answered_at = coalesce(n.answered_at, lane.answered_at),
            unanswered_since =
                CASE WHEN n.answered_at IS NULL THEN lane.unanswered_since ELSE n.unanswered_since END,
            wake_after = coalesce(n.wake_after, lane.wake_after),
            {add_to_counters}
        FROM unnest(lanes) n
        WHERE lane.id = n.id
            AND (n.expected_version IS NULL OR lane.version = n.expected_version)
            AND (NOT n.checks_limit OR lane.running + n.running <= lane.max_concurrent);
        GET DIAGNOSTICS written = ROW_COUNT;
        IF written < cardinality(lanes) THEN
            RAISE serialization_failure;
        END IF;

        IF cardinality(caps) > 0 THEN
            PERFORM FROM unnest(caps) n WHERE n.max_live <
                (SELECT sum(live) FROM lane WHERE id = ANY (lane_ids) AND app_id = n.app_id);
            IF FOUND THEN
                RAISE serialization_failure;
            END IF;
        END IF;

        IF cardinality(pools) > 0 THEN
            PERFORM FROM unnest(pools) n LEFT JOIN pool_counters p USING (lane_id, scenario)
            WHERE n.expected_refills <> coalesce(p.refills, 0);
            IF FOUND THEN
                RAISE serialization_failure;
            END IF;
            INSERT INTO pool_counters AS p ({pool_columns}) SELECT {pool_columns} FROM unnest(pools)
            ON CONFLICT (lane_id, scenario) DO UPDATE SET
                ready = p.ready + excluded.ready,
                filling = p.filling + excluded.filling,
                leaks = p.leaks + excluded.leaks,
                refills = p.refills + excluded.refills,
                streak = excluded.streak + CASE WHEN p.streak * excluded.streak < 0 THEN 0 ELSE p.streak END,
                failed_at = coalesce(excluded.failed_at, p.failed_at);
        END IF;

        IF cardinality(unchanged) > 0 THEN
            SELECT count(*) INTO written FROM unnest(unchanged) n JOIN instance USING (id, version);
            IF written < cardinality(unchanged) THEN
                RAISE serialization_failure;
            END IF;
        END IF;

        IF cardinality(changed) > 0 OR is_test THEN
            UPDATE instance SET {replace_instance}
            FROM unnest(changed) n WHERE instance.id = n.id AND instance.version = n.version - 1;
            GET DIAGNOSTICS written = ROW_COUNT;
            IF written < cardinality(changed) THEN
                RAISE serialization_failure;
            END IF;
        END IF;

        IF cardinality(added) > 0 OR is_test THEN
            INSERT INTO instance ({instance_columns}) SELECT {instance_columns} FROM unnest(added);
        END IF;

        IF cardinality(calls) > 0 OR is_test THEN
            INSERT INTO call ({call_columns}) SELECT {call_columns} FROM unnest(calls)
            ON CONFLICT DO NOTHING;
        END IF;

        FOREACH wanted IN ARRAY orders LOOP
            SELECT max_concurrent - running AS room, waking, answered_at,
                (ARRAY[downs_due_at, ups_due_at, refills_due_at])[wanted.queue + 1] AS due_at
            INTO ordered_lane FROM lane WHERE id = wanted.lane_id;
            IF wanted.lane_id IS DISTINCT FROM last_lane_id THEN
                last_lane_id := wanted.lane_id;
                room := least(wanted.most_for_lane, ordered_lane.room);
            END IF;
            CONTINUE WHEN room <= 0 OR ordered_lane.due_at IS NULL OR ordered_lane.due_at > wanted.due_by;
            CONTINUE WHEN wanted.asleep_since IS NOT NULL
                AND (ordered_lane.waking > 0 OR ordered_lane.answered_at <> wanted.asleep_since);

            -- Starting at the lane's due time skips the dead index entries of earlier jobs.
            WITH claim AS (
                UPDATE instance SET
                    version = version + 1, worker = wanted.lease, attempt = wanted.attempt,
                    line = NULL, due_at = NULL,
                    job = CASE WHEN wanted.asleep_since IS NULL THEN job ELSE {wake} END
                WHERE id = ANY (ARRAY(
                    SELECT id FROM instance
                    WHERE deployment_id = wanted.lane_id AND line = wanted.queue
                        AND due_at BETWEEN ordered_lane.due_at AND wanted.due_by
                        AND owner IS NOT DISTINCT FROM wanted.owner
                    ORDER BY due_at, id LIMIT least(room, wanted.most)
                ))
                RETURNING ROW({instance_columns})::{name}_instance AS whole, job
            )
            SELECT array_agg(whole), count(*), count(*) FILTER (WHERE job = {wake})
            INTO taken, written, wakes FROM claim;
            all_taken := all_taken || taken;
            room := room - written;

            SELECT due_at INTO front FROM instance
            WHERE deployment_id = wanted.lane_id AND line = wanted.queue AND due_at >= ordered_lane.due_at
            ORDER BY due_at LIMIT 1;
            UPDATE lane SET
                running = running + written,
                waking = waking + wakes,
                queued_downs = queued_downs - CASE wanted.queue WHEN {downs} THEN written ELSE 0 END,
                queued_ups = queued_ups - CASE wanted.queue WHEN {ups} THEN written ELSE 0 END,
                queued_refills = queued_refills - CASE wanted.queue WHEN {refills} THEN written ELSE 0 END,
                downs_due_at = CASE wanted.queue WHEN {downs} THEN front ELSE downs_due_at END,
                ups_due_at = CASE wanted.queue WHEN {ups} THEN front ELSE ups_due_at END,
                refills_due_at = CASE wanted.queue WHEN {refills} THEN front ELSE refills_due_at END
            WHERE id = wanted.lane_id;
        END LOOP;

        IF cardinality(notices) > 0 THEN
            PERFORM pg_notify('{channel}', notice) FROM unnest(notices) notice;
        END IF;
        is_stored := true;
    EXCEPTION WHEN serialization_failure THEN
        is_stored := false;
        stale := ARRAY(
            SELECT expected.id
            FROM (SELECT id, version - 1 FROM unnest(changed) UNION ALL SELECT id, version FROM unnest(unchanged))
                expected (id, version)
            WHERE NOT EXISTS (SELECT FROM instance WHERE id = expected.id AND version = expected.version)
        );
    END;

    RETURN NEXT;
    RETURN QUERY
    SELECT NULL::boolean, NULL::uuid[], ROW({lane_columns})::{name}_lane, NULL::{name}_instance
    FROM lane WHERE id = ANY (lane_ids);
    IF is_stored THEN
        is_stored := NULL;
        FOREACH claimed IN ARRAY all_taken LOOP
            RETURN NEXT;
        END LOOP;
    END IF;
END
$$;
