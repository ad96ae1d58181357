-- Calls every statistics function on every relation, and prints the results as one JSON array.
-- It creates nothing, not even a temporary table, since that would change the catalogs it measures.
DO $$
DECLARE
  relation record;
  function_name text;
  report json;
  reports json[];
  relations json[];
BEGIN
  FOR relation IN
    SELECT class.oid, format('%I.%I', nspname, relname) AS name
    FROM pg_class class JOIN pg_namespace namespace ON namespace.oid = relnamespace
    ORDER BY class.oid
  LOOP
    reports := '{}';
    FOREACH function_name IN ARRAY ARRAY[
      'pgstattuple', 'pgstattuple_approx', 'pgstatindex', 'pgstathashindex', 'pgstatginindex']
    LOOP
      BEGIN
        EXECUTE format('SELECT to_json(report) FROM %I($1) report', function_name)
          INTO report USING relation.oid::regclass;
      EXCEPTION WHEN wrong_object_type OR feature_not_supported OR object_not_in_prerequisite_state THEN
        report := 'null';
      END;
      reports := reports || report;
    END LOOP;
    -- initdb's objects have OIDs below 16384.
    relations := relations || json_build_array(relation.name, relation.oid < 16384, reports);
  END LOOP;
  PERFORM set_config('millrace.answers', to_json(relations)::text, false);
END $$;
SHOW millrace.answers;
