-- A table with every kind of searchable index, and a history that each of them must see through.
CREATE EXTENSION bloom;
CREATE EXTENSION pgstattuple;
SELECT setseed(0.5);

-- Sparse pages leave room for HOT updates, and are too many for a small bitmap to stay exact.
CREATE TABLE items (id int, grp int, maybe int, big int8, label text, tags int[], version int)
  WITH (fillfactor = 15);
CREATE PROCEDURE add_items(first int, last int) LANGUAGE sql AS $$
  INSERT INTO items
  SELECT g, g % 20, nullif((random() * 50)::int, 7), ((random() * 2000)::int - 1000) * 5000000000,
         CASE WHEN g % 31 <> 0 THEN 'w' || (random() * 300)::int END,
         CASE g % 97 WHEN 0 THEN NULL WHEN 1 THEN '{}' WHEN 2 THEN ARRAY[NULL, g % 3]
           ELSE ARRAY[g % 3, 3 + g % 40, (random() * 600)::int] END,
         0
  FROM generate_series(first, last) g ORDER BY random()
$$;

-- These indexes grow by splits.
CREATE UNIQUE INDEX items_id ON items (id) INCLUDE (big);
CREATE INDEX items_grp ON items (grp);
CREATE INDEX items_mixed ON items (grp DESC, maybe NULLS FIRST, big);
CREATE INDEX items_hash_grp ON items USING hash (grp);
CREATE INDEX items_hash_label ON items USING hash (label);
CALL add_items(1, 24000);
UPDATE items SET version = 1 WHERE id % 3 = 0;

-- These are built in bulk, over HOT chains that already exist.
CREATE INDEX items_label ON items (label DESC NULLS LAST, id);
CREATE INDEX items_maybe ON items (maybe DESC);
CREATE INDEX items_hash_big ON items USING hash (big);
CREATE INDEX items_bloom ON items USING bloom (grp, maybe, label) WITH (length = 32, col1 = 3);
CREATE INDEX items_gin ON items USING gin (tags);

-- Vacuum leaves redirects, deleted index pages and slots for reuse.
DELETE FROM items WHERE id BETWEEN 6000 AND 9000 OR id % 17 = 0;
VACUUM (INDEX_CLEANUP on) items;

-- Nothing from here on is cleaned up, and GIN keeps it in its pending list.
CALL add_items(24001, 25000);
UPDATE items SET version = 2 WHERE id % 6 = 0;
UPDATE items SET grp = (grp + 1) % 20, tags = tags || 1 WHERE id % 41 = 0;
DELETE FROM items WHERE id % 23 = 0;
BEGIN;
CALL add_items(25001, 25200);
UPDATE items SET version = -1 WHERE id % 19 = 0;
ROLLBACK;
BEGIN;
CALL add_items(25201, 25400);
UPDATE items SET version = -2 WHERE id % 29 = 0;
DELETE FROM items WHERE id % 37 = 0;
PREPARE TRANSACTION 'undecided';

DO $$ BEGIN ASSERT (pgstatginindex('items_gin')).pending_pages > 1; END $$;
