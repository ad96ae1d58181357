-- What the read-stream benchmark needs beyond `benchmark.sql`. Run with psql in a new cluster of
-- PostgreSQL 18. `-v scale=1` (the default) makes about 1.5 GB.
\set ON_ERROR_STOP on
\if :{?scale} \else \set scale 1 \endif
CREATE EXTENSION pgstattuple;
CREATE EXTENSION pg_prewarm;
SELECT setseed(0.25);

-- The cold count, and the bitmap scan over 16 ranges.
CREATE TABLE narrow AS SELECT generate_series(1, 20000000 * :scale) AS id;
CREATE INDEX narrow_id ON narrow (id);

-- One row per page, and small enough for the default pool.
CREATE TABLE striped (id int NOT NULL, filler text NOT NULL) WITH (fillfactor = 10);
INSERT INTO striped SELECT g, repeat('x', 900) FROM generate_series(1, 8000 * :scale) g;

-- Two smaller sizes of the table `fragmented`, made in the same way.
CREATE PROCEDURE fragment(name text, size int) LANGUAGE plpgsql AS $body$
BEGIN
    EXECUTE format($$
        CREATE TABLE %1$s (id int NOT NULL, created timestamptz NOT NULL, score float8 NOT NULL, category int NOT NULL);
        INSERT INTO %1$s
        SELECT 2 * g, timestamptz '2024-01-01 00:00+00' + random() * interval '365 days', random() * 1000, g %% 100
        FROM generate_series(1, %2$s) g;
        ALTER TABLE %1$s ADD PRIMARY KEY (id);
        CREATE INDEX %1$s_created ON %1$s (created);
        CREATE INDEX %1$s_score ON %1$s (score);
        CREATE INDEX %1$s_composite ON %1$s (category, created, id);
        INSERT INTO %1$s
        SELECT 10 * g + 1, timestamptz '2024-01-01 00:00+00' + random() * interval '365 days', random() * 1000, g %% 100
        FROM generate_series(1, %2$s / 5) g;
        DELETE FROM %1$s WHERE id %% 7 = 0
    $$, name, size);
END
$body$;
CALL fragment('small', 125000 * :scale);
CALL fragment('medium', 750000 * :scale);

VACUUM (FREEZE, ANALYZE);

-- Templates, of which each vacuum gets a copy. The benchmark gives Millrace the same rows.
CREATE DATABASE vacuum_bloom;
\connect vacuum_bloom
CREATE EXTENSION pgstattuple;
CREATE EXTENSION pg_prewarm;
CREATE EXTENSION bloom;
CREATE TABLE doomed AS
SELECT g AS id, g % 10 AS tenth, ARRAY[g % 1000, 1000 + g % 50021] AS tags
FROM generate_series(1, 200000 * :scale) g;

\connect postgres
CREATE DATABASE vacuum_hash TEMPLATE vacuum_bloom;
CREATE DATABASE vacuum_gin TEMPLATE vacuum_bloom;

\connect vacuum_bloom
CREATE INDEX doomed_index ON doomed USING bloom (id, tenth);
DELETE FROM doomed WHERE tenth < 3;
\connect vacuum_hash
CREATE INDEX doomed_index ON doomed USING hash (id);
DELETE FROM doomed WHERE tenth < 3;
\connect vacuum_gin
CREATE INDEX doomed_index ON doomed USING gin (tags);
DELETE FROM doomed WHERE tenth < 3;
CHECKPOINT;
