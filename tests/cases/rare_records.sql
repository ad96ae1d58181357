-- Makes a server write the kinds of record that an ordinary workload seldom does.
SET enable_seqscan = off;
SET enable_bitmapscan = off;

-- A B-tree of three levels shrinks to a fast root, grows again, and reuses its pages.
CREATE TABLE deep (id int, word text);
CREATE INDEX deep_word ON deep (word);
CREATE VIEW long_words AS
    SELECT g, lpad(g::text, 5, '0') || (SELECT string_agg(md5((g * h)::text), '') FROM generate_series(1, 40) h) AS word
    FROM generate_series(1, 400) g;
ALTER TABLE deep ALTER word SET STORAGE PLAIN;
INSERT INTO deep SELECT g, reverse(substr(word, 6)) FROM long_words;
DELETE FROM deep;
VACUUM deep;
SELECT txid_current(), txid_current();
VACUUM deep;
INSERT INTO deep SELECT * FROM long_words;

-- Rows go back into the middle of posting lists, and entries that a scan has killed make room for new ones.
CREATE TABLE repeats (id int, kind int, place point);
CREATE INDEX repeats_btree ON repeats (kind);
INSERT INTO repeats SELECT g, g / 2000 FROM generate_series(1, 6000) g;
DELETE FROM repeats WHERE id % 3 = 0;
VACUUM repeats;
INSERT INTO repeats SELECT g, g / 700 FROM generate_series(1, 2100) g;
DO $$
DECLARE method text;
BEGIN
    FOREACH method IN ARRAY ARRAY['btree (id)', 'hash (id)', 'gist (place)'] LOOP
        CREATE TABLE killed (id int, place point);
        EXECUTE 'CREATE INDEX ON killed USING ' || method;
        FOR round IN 1..4 LOOP
            INSERT INTO killed SELECT CASE WHEN method LIKE 'hash%' THEN 0 ELSE g % 50 END, point(g % 50, 0) FROM generate_series(1, 300) g;
            COMMIT;
            DELETE FROM killed;
            COMMIT;
            FOR key IN 0..50 LOOP
                PERFORM * FROM killed WHERE id = key AND method NOT LIKE 'gist%';
                PERFORM * FROM killed WHERE place <@ box(point(key, -1), point(key, 1)) AND method LIKE 'gist%';
            END LOOP;
        END LOOP;
        DROP TABLE killed;
    END LOOP;
END $$;

-- Long overflow chains are squeezed, and their pages used again.
CREATE TABLE chains (id int, kind int);
CREATE INDEX chains_hash ON chains USING hash (kind);
INSERT INTO chains SELECT g, g % 2 FROM generate_series(1, 5000) g;
DELETE FROM chains WHERE id % 5 < 2 OR id BETWEEN 1000 AND 3000;
VACUUM chains;
INSERT INTO chains SELECT g, g % 3 FROM generate_series(1, 3000) g;

-- Posting trees of two levels lose pages, and the tree of keys splits below its root.
CREATE TABLE postings (id int, tags int[]) WITH (fillfactor = 10);
CREATE INDEX postings_gin ON postings USING gin (tags) WITH (gin_pending_list_limit = 256);
INSERT INTO postings SELECT g, ARRAY[1] FROM generate_series(1, 3000) g;
COPY postings (tags) FROM PROGRAM 'yes {1} | head -n 22000';
SELECT gin_clean_pending_list('postings_gin');
DELETE FROM postings WHERE ctid > '(100,0)' AND ctid < '(1600,0)' OR id % 3 = 0;
VACUUM postings;
DELETE FROM postings WHERE id = 100;
VACUUM (INDEX_CLEANUP ON) postings;
ALTER INDEX postings_gin SET (fastupdate = off);
INSERT INTO postings SELECT g, ARRAY[1, g] FROM generate_series(1, 1500) g;

-- GiST and SP-GiST indexes lose all but a few rows.
CREATE TABLE places (id int, place point, word text);
CREATE INDEX places_gist ON places USING gist (place);
CREATE INDEX places_quad ON places USING spgist (place);
CREATE INDEX places_radix ON places USING spgist (word);
INSERT INTO places VALUES (0, '0,0', 'a'), (0, NULL, NULL);
DELETE FROM places;
VACUUM places;
INSERT INTO places SELECT g, point(g, g % 70), repeat('a', 9 - g / 700) || chr(33 + g % 90) || md5(g::text) FROM generate_series(1, 6000) g;
DELETE FROM places WHERE id > 300 OR id % 2 = 0;
VACUUM places;
SELECT txid_current(), txid_current();
VACUUM places;
INSERT INTO places SELECT g, point(g * 7, 3), md5(g::text) FROM generate_series(1, 1000) g;

-- BRIN summaries grow out of their pages.
CREATE TABLE ranges (id int, word text) WITH (fillfactor = 10);
CREATE INDEX ranges_brin ON ranges USING brin (word) WITH (pages_per_range = 1);
INSERT INTO ranges SELECT g, repeat('m', 200) FROM generate_series(1, 400) g;
SELECT brin_summarize_new_values('ranges_brin');
UPDATE ranges SET word = 'z' || (SELECT word FROM long_words WHERE g = id) WHERE id % 4 = 0;
SELECT brin_desummarize_range('ranges_brin', 3);

-- An insert is taken back, because its key turns up while its index expression is computed.
CREATE TABLE raced (id int, n int);
CREATE FUNCTION race(n int) RETURNS int LANGUAGE plpgsql AS $$
BEGIN
    IF n = 1 AND nextval('races') = 2 THEN
        INSERT INTO raced VALUES (1, 0);
    END IF;
    RETURN 0;
END $$;
CREATE SEQUENCE races;
CREATE FUNCTION key_of(id int, n int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN id + public.race(n); END';
CREATE UNIQUE INDEX ON raced (key_of(id, n));
INSERT INTO raced VALUES (1, 1) ON CONFLICT DO NOTHING;

-- A row that an open transaction has updated is locked, in both its versions.
CREATE TABLE locked AS SELECT 1 AS id, 1 AS n;
BEGIN;
UPDATE locked SET n = 2;
PREPARE TRANSACTION 'updater';
SELECT FROM locked FOR KEY SHARE;
COMMIT PREPARED 'updater';
BEGIN;
DELETE FROM locked;
PREPARE TRANSACTION 'deleter';
ROLLBACK PREPARED 'deleter';
BEGIN;
DELETE FROM locked;
ROLLBACK;

-- Enough subtransactions and multixacts for new pages of their status.
DO $$
BEGIN
    FOR step IN 1..1100 LOOP
        PERFORM FROM locked FOR KEY SHARE;
        BEGIN
            PERFORM FROM locked FOR SHARE;
        EXCEPTION WHEN OTHERS THEN
        END;
        BEGIN
            PERFORM FROM locked FOR UPDATE;
        EXCEPTION WHEN OTHERS THEN
        END;
        COMMIT;
    END LOOP;
END $$;

RESET ALL;
SET allow_in_place_tablespaces = on;
CREATE TABLESPACE passing LOCATION '';
DROP TABLESPACE passing;
CREATE TABLESPACE space LOCATION '';
ALTER TABLE repeats SET TABLESPACE space;
CREATE DATABASE passing;
DROP DATABASE passing;
CREATE DATABASE made;
SELECT pg_create_restore_point('rare'), pg_switch_wal();
