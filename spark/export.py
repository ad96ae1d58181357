"""Exports a PostgreSQL directory or backup as one Parquet data set for each table, with a Spark task for each part.

    spark-submit spark/export.py --parts 64 --to /shared/export -- -D /shared/backup orders

Every executor needs the `tools` binary and the source, and must see the same folder. What follows `--` goes to
`tools export`. A task that runs twice replaces its own file, so Spark may retry it.
"""

import argparse
import json
import subprocess
from collections import Counter

from pyspark.sql import SparkSession


def export_part(command: list[str], part: str) -> list[dict]:
    done = subprocess.run([*command, "--part", part], capture_output=True, text=True)
    if done.returncode != 0:
        raise RuntimeError(f"part {part} ended with code {done.returncode}: {done.stderr}")
    return json.loads(done.stdout)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--parts", type=int, required=True, help="the number of tasks")
    parser.add_argument("--to", required=True, help="a folder that all executors share")
    parser.add_argument("--tools", default="tools", help="the binary's path on the executors")
    parser.add_argument("export", nargs="+", help="the source's flags, and any tables")
    arguments = parser.parse_args()
    if arguments.parts < 1:
        parser.error("--parts is at least 1")

    command = [arguments.tools, "export", "--to", arguments.to, "--format", "json", "--jobs", "1", *arguments.export]
    parts = [f"{number}/{arguments.parts}" for number in range(1, arguments.parts + 1)]
    spark = SparkSession.builder.appName("millrace export").getOrCreate()
    rows: Counter[str] = Counter()
    for file in spark.sparkContext.parallelize(parts, len(parts)).flatMap(lambda part: export_part(command, part)).collect():
        rows[file["relation"]] += file["rows"]
    print(json.dumps(rows))


if __name__ == "__main__":
    main()
