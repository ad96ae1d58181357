-- What pgstatbloomindex should say about each bloom index, worked out from its raw pages.
WITH indexes AS (
  SELECT class.oid::regclass AS index, format('%I.%I', nspname, relname) AS relation,
         -- The length option is rounded up to whole 16-bit words.
         (coalesce((SELECT option_value::int FROM pg_options_to_table(reloptions)
                    WHERE option_name = 'length'), 80) + 15) / 16 * 2 AS signature_bytes
  FROM pg_class class
  JOIN pg_namespace namespace ON namespace.oid = relnamespace
  JOIN pg_am method ON method.oid = relam
  WHERE amname = 'bloom'
), pages AS (
  -- The special space starts with the number of tuples; flag 2 after it means deleted.
  SELECT index, page, upper - lower AS gap,
         upper = 0 OR get_byte(page, 8186) & 2 <> 0 AS is_deleted,
         get_byte(page, 8184) + 256 * get_byte(page, 8185) AS tuples
  FROM indexes, generate_series(1, pg_relation_size(index) / 8192 - 1) block,
       get_raw_page(index::text, block) page, page_header(page)
), signatures AS (
  -- Tuples are packed after the 24-byte header: a 6-byte TID, then the signature.
  SELECT index, substr(page, 1 + 24 + tuple * (6 + signature_bytes) + 6, signature_bytes) AS signature
  FROM indexes JOIN pages USING (index), generate_series(0, tuples - 1) tuple
  WHERE NOT is_deleted
)
SELECT relation, pg_relation_size(index) AS index_size, 8 * signature_bytes AS signature_bits,
       data_pages, deleted_pages, entries, free_space, bits_set_percent, true AS consistent
FROM indexes,
LATERAL (SELECT count(*) FILTER (WHERE NOT is_deleted) AS data_pages,
                count(*) FILTER (WHERE is_deleted) AS deleted_pages,
                coalesce(sum(CASE WHEN is_deleted THEN 8160 ELSE gap END), 0) AS free_space
         FROM pages WHERE pages.index = indexes.index) page_totals,
LATERAL (SELECT count(*) AS entries,
                coalesce(round(100 * avg(bit_count(signature)) / (8 * signature_bytes), 2), 0)
                  AS bits_set_percent
         FROM signatures WHERE signatures.index = indexes.index) signature_totals
