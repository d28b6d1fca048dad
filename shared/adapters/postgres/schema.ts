// The tables, and the functions that work on a whole batch in one round trip. Times are milliseconds since 1970.
// A released migration never changes. A further one keeps the functions that the release before it calls.

/**
 * Shorter than a client waits. The server does not notice a client that has given up, so each further attempt would add a
 * connection that waits for the same lock, until the server had none left.
 */
const PLPGSQL = "LANGUAGE plpgsql SET lock_timeout = '5s'";
/** A function keeps the plan that it made first, when the tables were empty and a scan of them was cheapest. */
const BY_INDEX = `${PLPGSQL} SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off`;

const COMMON = `
  CREATE FUNCTION fairlead_now() RETURNS double precision LANGUAGE sql AS $$
    SELECT date_part('epoch', clock_timestamp()) * 1000 $$;

  CREATE FUNCTION fairlead_announce(topic text, detail text) RETURNS void LANGUAGE sql AS $$
    SELECT pg_notify('fairlead', topic || ' ' || detail) $$;`;

const RECORDS = `
  CREATE TABLE fairlead_records (
    partition text COLLATE "C", id text COLLATE "C", etag text NOT NULL, value bytea NOT NULL,
    tag text COLLATE "C", tagged bigint, due_at double precision, expires_at double precision,
    PRIMARY KEY (partition, id)
  ) WITH (autovacuum_vacuum_scale_factor = 0.05);
  -- Values are encrypted, so compressing them would only take time.
  ALTER TABLE fairlead_records ALTER value SET STORAGE EXTERNAL;
  CREATE SEQUENCE fairlead_tagged;
  CREATE INDEX fairlead_records_due ON fairlead_records (due_at) WHERE due_at IS NOT NULL;
  CREATE INDEX fairlead_records_expiry ON fairlead_records (expires_at) WHERE expires_at IS NOT NULL;
  CREATE INDEX fairlead_records_tag ON fairlead_records (tag, tagged) WHERE tag IS NOT NULL;

  CREATE FUNCTION fairlead_read(keys json, at double precision)
  RETURNS TABLE (place integer, id text, etag text, value bytea, tag text, due_at double precision, expires_at double precision)
  ${BY_INDEX} AS $$ BEGIN
    RETURN QUERY SELECT k.place, r.id, r.etag, r.value, r.tag, r.due_at, r.expires_at
      FROM json_to_recordset(keys) AS k (place integer, partition text, id text),
      LATERAL (SELECT * FROM fairlead_records r WHERE r.partition = k.partition AND r.id = k.id LIMIT 1) r
      WHERE coalesce(r.expires_at > at, true);
  END $$;

  CREATE FUNCTION fairlead_due(until double precision, most integer, slots integer[], at double precision)
  RETURNS TABLE (partition text, id text) ${BY_INDEX} AS $$ BEGIN
    RETURN QUERY SELECT r.partition, r.id FROM fairlead_records r
      WHERE r.due_at <= until AND coalesce(r.expires_at > at, true)
        AND coalesce(hashtext(r.partition || r.id) & 255 = ANY (slots), true)
      ORDER BY r.due_at LIMIT most;
  END $$;

  -- Gives a 1 for each write whose condition held, and a 0 for each other.
  CREATE FUNCTION fairlead_write(writes json, bytes bytea, at double precision) RETURNS text ${BY_INDEX} AS $$
  DECLARE w record; results text := '';
  BEGIN
    FOR w IN SELECT x.*, substring(bytes, x.start, x.length) AS value,
        CASE WHEN x.tag IS NOT NULL THEN nextval('fairlead_tagged') END AS tagged
      FROM json_to_recordset(writes) AS x (verb text, partition text, id text, condition text, etag text, tag text,
        "dueAt" double precision, "expiresAt" double precision, start integer, length integer)
    LOOP
      IF w.verb = 'put' AND coalesce(w.condition = '*', true) THEN
        INSERT INTO fairlead_records AS r VALUES (w.partition, w.id, w.etag, w.value, w.tag, w.tagged, w."dueAt", w."expiresAt")
        ON CONFLICT (partition, id) DO UPDATE SET etag = w.etag, value = w.value, tag = w.tag, tagged = w.tagged,
          due_at = w."dueAt", expires_at = w."expiresAt"
        WHERE w.condition = '*' OR r.expires_at <= at;
      ELSIF w.verb = 'put' THEN
        UPDATE fairlead_records SET etag = w.etag, value = w.value, tag = w.tag, tagged = w.tagged,
          due_at = w."dueAt", expires_at = w."expiresAt"
        WHERE partition = w.partition AND id = w.id AND etag = w.condition AND coalesce(expires_at > at, true);
      ELSIF w.verb = 'reschedule' THEN
        UPDATE fairlead_records SET due_at = w."dueAt", expires_at = w."expiresAt"
        WHERE partition = w.partition AND id = w.id AND etag = w.condition AND coalesce(expires_at > at, true);
      ELSE
        DELETE FROM fairlead_records WHERE partition = w.partition AND id = w.id
          AND (w.condition = '*' OR etag = w.condition AND coalesce(expires_at > at, true));
      END IF;
      results := results || FOUND::integer;
    END LOOP;
    RETURN results;
  END $$;`;

const REPLICAS = `
  CREATE TABLE fairlead_replicas (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, process uuid NOT NULL UNIQUE, until double precision NOT NULL);

  -- A replica lives for as long as it has a row. One whose row is gone gets a new number.
  CREATE FUNCTION fairlead_beat(caller uuid, lease_ms integer) RETURNS json ${PLPGSQL} AS $$
  DECLARE me bigint;
  BEGIN
    UPDATE fairlead_replicas SET until = fairlead_now() + lease_ms WHERE process = caller RETURNING id INTO me;
    IF NOT FOUND THEN
      INSERT INTO fairlead_replicas (process, until) VALUES (caller, fairlead_now() + lease_ms) RETURNING id INTO me;
      PERFORM fairlead_announce('replicas', '');
    END IF;
    -- No replica could renew its lease while the database was down.
    IF pg_postmaster_start_time() + lease_ms * interval '1 ms' < clock_timestamp() THEN
      DELETE FROM fairlead_replicas
        WHERE id IN (SELECT id FROM fairlead_replicas WHERE until < fairlead_now() FOR UPDATE SKIP LOCKED);
      IF FOUND THEN PERFORM fairlead_announce('replicas', ''); END IF;
    END IF;
    RETURN json_build_object(
      'me', me, 'living', (SELECT json_agg(id ORDER BY id) FROM fairlead_replicas), 'now', fairlead_now());
  END $$;`;

const MESSAGES = `
  -- The holder of a group's first message is a replica, or 0 for nobody. Each later message has none.
  CREATE TABLE fairlead_messages (
    seq bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, queue text COLLATE "C" NOT NULL, lane text COLLATE "C" NOT NULL,
    grp text COLLATE "C" NOT NULL, is_retry boolean NOT NULL, holder bigint, sent_at double precision NOT NULL, body bytea NOT NULL
  ) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 1000);
  CREATE INDEX fairlead_messages_group ON fairlead_messages (grp, queue, seq);
  CREATE INDEX fairlead_messages_free ON fairlead_messages (queue, lane, seq) WHERE holder = 0;

  CREATE FUNCTION fairlead_exchange(
    queue_name text, me bigint, groups json, acknowledged bigint[], sends json, bytes bytea, claims json)
  RETURNS json ${BY_INDEX} AS $$
  DECLARE
    item record; message record; done bigint; group_name text; group_time double precision; new_seq bigint;
    taken integer; size bigint;
    sent json[] := '{}'; gained bigint[] := '{}'; unread text[] := '{}';
  BEGIN
    -- Otherwise: (1) a send finds the group's first message, and waits behind it; (2) that message is acknowledged before
    -- the send has committed, so nothing follows it; (3) the group stands still for ever.
    -- Test: "keeps each group in order, and leaves none behind, while replicas send and acknowledge at once".
    PERFORM pg_advisory_xact_lock(hashtext(queue_name), key)
      FROM (SELECT DISTINCT hashtext(name) AS key FROM json_array_elements_text(groups) AS name ORDER BY 1) AS keys;

    FOREACH done IN ARRAY acknowledged LOOP
      DELETE FROM fairlead_messages WHERE seq = done AND holder = me RETURNING grp INTO group_name;
      CONTINUE WHEN NOT FOUND;
      SELECT seq INTO new_seq FROM fairlead_messages WHERE grp = group_name AND queue = queue_name AND seq > done
        ORDER BY grp, queue, seq LIMIT 1;
      CONTINUE WHEN NOT FOUND;
      UPDATE fairlead_messages SET holder = me WHERE seq = new_seq;
      gained := gained || new_seq;
    END LOOP;

    FOR item IN SELECT x.*, substring(bytes, x.start, x.length) AS body FROM json_to_recordset(sends)
      AS x (lane text, "group" text, "isRetry" boolean, droppable boolean, keeps boolean, start integer, length integer)
    LOOP
      SELECT sent_at INTO group_time FROM fairlead_messages WHERE grp = item."group" AND queue = queue_name
        ORDER BY grp DESC, queue DESC, seq DESC LIMIT 1;
      IF group_time IS NOT NULL AND item.droppable THEN
        PERFORM FROM fairlead_messages WHERE grp = item."group" AND queue = queue_name
          AND coalesce(holder, 0) = 0 AND is_retry = item."isRetry" AND body = item.body;
        IF FOUND THEN sent := sent || '"dropped"'::json; CONTINUE; END IF;
      END IF;
      INSERT INTO fairlead_messages (queue, lane, grp, is_retry, holder, sent_at, body)
        VALUES (queue_name, item.lane, item."group", item."isRetry",
          CASE WHEN group_time IS NOT NULL THEN NULL WHEN item.keeps THEN me ELSE 0 END,
          greatest(group_time, floor(fairlead_now())), item.body)
        RETURNING seq, holder, sent_at INTO message;
      IF message.holder > 0 THEN sent := sent || json_build_array(message.seq, message.sent_at);
      ELSE sent := sent || '"waits"'::json; END IF;
      IF message.holder = 0 AND item.lane <> ALL (unread) THEN
        unread := unread || item.lane;
        PERFORM fairlead_announce(queue_name, item.lane);
      END IF;
    END LOOP;

    FOR item IN SELECT * FROM json_to_recordset(claims) AS x (lane text, most integer, "mostBytes" integer) LOOP
      taken := 0;
      size := 0;
      FOR message IN SELECT seq, octet_length(body) AS size FROM fairlead_messages
        WHERE queue = queue_name AND lane = item.lane AND holder = 0
        ORDER BY queue, lane, seq LIMIT item.most + 1 FOR UPDATE SKIP LOCKED
      LOOP
        IF taken = item.most OR size > item."mostBytes" THEN unread := unread || item.lane; EXIT; END IF;
        UPDATE fairlead_messages SET holder = me WHERE seq = message.seq;
        gained := gained || message.seq;
        taken := taken + 1;
        size := size + message.size;
      END LOOP;
    END LOOP;
    RETURN json_build_object('sent', sent, 'gained', gained, 'unread', unread);
  END $$;`;

/** The statements that lead from each version of the schema to the next. */
export const MIGRATIONS: readonly string[] = [COMMON + RECORDS + REPLICAS + MESSAGES];
