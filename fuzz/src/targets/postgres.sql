-- What only a server writes: more types and forms of values, partitions, GiST, multixacts and a
-- prepared transaction.
CREATE EXTENSION bloom;
CREATE TYPE mood AS ENUM ('sad', 'fine');
CREATE DOMAIN moods AS mood[];
CREATE FUNCTION noise(seed int, pieces int) RETURNS text
    RETURN (SELECT string_agg(md5(seed || '.' || piece), '') FROM generate_series(1, pieces) piece);

CREATE TABLE rows (
    id int, dropped int8, document jsonb, span interval, address inet, label name, letter "char",
    padded char(5) COLLATE "POSIX", clock time, moods moods, number numeric, packed text COMPRESSION lz4
) WITH (fillfactor = 90);
INSERT INTO rows
SELECT g, g, jsonb_build_object('a', ARRAY[g, NULL], 'b', '{"c": true}'::jsonb), '1 mon 2 days 03:04',
       '10.0.0.1/8', 'n' || g, 'x', 'ab', '13:45', '{sad,fine}', g / 7.0,
       CASE g % 20 WHEN 0 THEN repeat(noise(g, 100), 30) WHEN 10 THEN repeat('abc', 2000) END
FROM generate_series(1, 80) g;
ALTER TABLE rows DROP dropped, ADD added int[] DEFAULT '{1,2}';
CREATE INDEX rows_id ON rows (id);
UPDATE rows SET letter = 'y' WHERE id % 9 = 0;
DELETE FROM rows WHERE id % 7 = 0;
VACUUM rows;
UPDATE rows SET letter = 'z' WHERE id BETWEEN 50 AND 55;

CREATE TABLE keys (id int, word text, label name, tags int[]);
CREATE INDEX keys_btree ON keys (word DESC, label NULLS FIRST) INCLUDE (id);
CREATE INDEX keys_repeats ON keys (label);
CREATE INDEX keys_hash ON keys USING hash (label);
CREATE INDEX keys_bloom ON keys USING bloom (id, word);
CREATE INDEX keys_gin ON keys USING gin (tags);
CREATE INDEX keys_gist ON keys USING gist (point(id, id));
INSERT INTO keys
SELECT g, CASE WHEN g % 100 = 0 THEN repeat('w' || g, 400) ELSE 'w' || g END, 'n' || g % 2,
       ARRAY[1, g]
FROM generate_series(1, 1000) g;
DELETE FROM keys WHERE id BETWEEN 200 AND 600;
VACUUM keys;
INSERT INTO keys SELECT g, 'w' || g, NULL, ARRAY[1, g] FROM generate_series(1, 20) g;
ALTER TABLE keys ADD twice int GENERATED ALWAYS AS (2 * id) VIRTUAL;

CREATE TABLE parts (id int PRIMARY KEY, mood mood) PARTITION BY RANGE (id);
CREATE TABLE parts_1 PARTITION OF parts FOR VALUES FROM (0) TO (5) PARTITION BY RANGE (id);
CREATE TABLE parts_2 PARTITION OF parts_1 DEFAULT;
CREATE TABLE parts_3 PARTITION OF parts DEFAULT;
INSERT INTO parts SELECT g, 'sad' FROM generate_series(1, 9) g;

-- Locks and an update by different subtransactions make multixacts.
BEGIN;
SELECT FROM rows WHERE id > 70 FOR KEY SHARE;
SAVEPOINT inner_one;
UPDATE rows SET letter = 'm' WHERE id > 75;
COMMIT;

BEGIN;
SAVEPOINT inner_one;
DELETE FROM rows WHERE id = 60;
PREPARE TRANSACTION 'waiting';
