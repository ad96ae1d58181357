-- Relations whose size after a rebuild does not follow from their totals.
CREATE EXTENSION bloom;
CREATE FUNCTION noise(n int, seed int) RETURNS text LANGUAGE sql
  AS $$ SELECT left(string_agg(md5((seed::int8 * 100000 + i)::text), ''), n) FROM generate_series(0, n / 32) i $$;

-- Growth: a default that old rows do not hold yet, and a lower fillfactor.
CREATE TABLE added (id int PRIMARY KEY);
INSERT INTO added SELECT generate_series(1, 20000);
ALTER TABLE added ADD big int8 DEFAULT 1, ADD label text DEFAULT 'filled in', ADD blank date;
CREATE TABLE loosened (id int PRIMARY KEY);
INSERT INTO loosened SELECT generate_series(1, 30000);
ALTER TABLE loosened SET (fillfactor = '0x28');
ALTER INDEX loosened_pkey SET (fillfactor = 49.5);

-- Dropping the ninth column adds a bitmap of NULLs that is longer than the column was.
CREATE TABLE ninth (a int, b int, c int, d int, e int, f int, g int, h int2, i int2);
INSERT INTO ninth SELECT g, g, g, g, g, g, g, g, g FROM generate_series(1, 20000) g;
ALTER TABLE ninth DROP i;

-- With a column gone, the others come back from the TOAST table, or it is no longer needed.
CREATE TABLE returning_home (id int, gone text, kept text);
INSERT INTO returning_home SELECT g, noise(1000, g), noise(1500, -g) FROM generate_series(1, 1000) g;
ALTER TABLE returning_home DROP gone;
CREATE TABLE no_more_toast (id int, gone text);
INSERT INTO no_more_toast SELECT g, noise(5000, g) FROM generate_series(1, 1000) g;
ALTER TABLE no_more_toast DROP gone;

-- A default pushes a value out, is compressed, or has to leave itself.
CREATE TABLE pushed_out (id int, body text);
INSERT INTO pushed_out SELECT g, noise(1800, g) FROM generate_series(1, 1000) g;
ALTER TABLE pushed_out ADD more text DEFAULT repeat('0123456789', 40);
CREATE TABLE long_default AS SELECT generate_series(1, 1000) id;
ALTER TABLE long_default ADD plain text DEFAULT repeat('abc', 2000);
SELECT format('ALTER TABLE long_default ADD hard text DEFAULT %L', noise(3000, 1)) \gexec

-- Each kind of storage, changed after the rows were written.
CREATE TABLE now_extended (body text);
ALTER TABLE now_extended ALTER body SET STORAGE EXTERNAL;
INSERT INTO now_extended SELECT repeat('squeeze me ', 600) FROM generate_series(1, 500);
ALTER TABLE now_extended ALTER body SET STORAGE EXTENDED;
CREATE TABLE now_main AS SELECT noise(2500 + g * 7, g) body FROM generate_series(1, 1000) g;
ALTER TABLE now_main ALTER body SET STORAGE MAIN;
CREATE TABLE now_plain AS SELECT noise(g % 3000 + 1, g) body FROM generate_series(1, 4000, 3) g;
ALTER TABLE now_plain ALTER body SET STORAGE PLAIN;
CREATE TABLE targeted AS SELECT noise(500, g) a, noise(900, g) b, noise(1100, g) c FROM generate_series(1, 1000) g;
ALTER TABLE targeted SET (toast_tuple_target = 128);

-- Updates have shuffled the values' IDs, so the TOAST table's index grows by splits in the middle.
CREATE TABLE shuffled (id int, version int, body text);
ALTER TABLE shuffled ALTER body SET STORAGE EXTERNAL;
INSERT INTO shuffled SELECT g, 0, repeat('s', 2100 + g % 4 * 1500) FROM generate_series(1, 5000) g;
CREATE INDEX shuffled_order ON shuffled (md5(id::text));
CLUSTER shuffled USING shuffled_order;

-- Pivots that keep some columns, all of them, or the row too; and four levels of them.
CREATE TABLE pivots AS
SELECT g % 7 a, nullif(g % 50, 0) b, noise(300, g % 900) c, g id, g * 1.5 n FROM generate_series(1, 12000) g;
CREATE INDEX ON pivots (a, b, c, id);
CREATE INDEX ON pivots (id, c) WITH (fillfactor = 10);
CREATE INDEX ON pivots (b DESC NULLS LAST) INCLUDE (c);
CREATE INDEX ON pivots (c) WITH (deduplicate_items = f);
CREATE INDEX ON pivots (c, a);
CREATE INDEX ON pivots (n) WHERE a < 3;
CREATE UNIQUE INDEX ON pivots (nullif(id, id));
DELETE FROM pivots WHERE id % 3 = 0 OR id BETWEEN 4000 AND 6000;

-- An entry leads to the first version of its row, which is long dead.
CREATE TABLE chains (id int PRIMARY KEY, version int) WITH (fillfactor = 30);
INSERT INTO chains SELECT g, 0 FROM generate_series(1, 20000) g;
UPDATE chains SET version = 1;
VACUUM chains;
UPDATE chains SET version = 2 WHERE id % 2 = 0;
DELETE FROM chains WHERE id % 4 = 0;

-- Hash indexes: grown by splits, skewed, mostly NULL, and one entry past the last bucket. Bloom of two lengths.
CREATE TABLE hashed (id int, few int, rare int);
CREATE INDEX ON hashed USING hash (id);
CREATE INDEX ON hashed USING hash (few) WITH (fillfactor = 100);
CREATE INDEX ON hashed USING hash (rare) WITH (fillfactor = 20);
CREATE INDEX hashed_bloom ON hashed USING bloom (id, few);
CREATE INDEX ON hashed USING bloom (id) WITH (length = 500) WHERE few < 10;
INSERT INTO hashed SELECT g, g % 40, CASE WHEN g % 9 = 0 THEN g END FROM generate_series(1, 40000) g;
DELETE FROM hashed WHERE id > 307 * 64 + 1;

CREATE TABLE emptied (id int PRIMARY KEY, body text);
INSERT INTO emptied SELECT g, 'x' FROM generate_series(1, 5000) g;
DELETE FROM emptied;
CREATE MATERIALIZED VIEW viewed AS SELECT * FROM added;
