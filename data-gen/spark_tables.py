"""Have Spark write the Delta Lake and Iceberg tables of tests/lake/spark.tar.gz.

    python data-gen/spark_tables.py JARS tests/lake/spark.tar.gz

It needs pyspark 4.0, and a folder JARS with delta-spark_2.13 and delta-storage 4.0.0, and
iceberg-spark-runtime-4.0_2.13 1.10.0, from Maven Central.

After each statement, Spark's own read of the table is saved as rows/TABLE-VERSION.csv.
"""

import csv
import os
import sys
import tarfile
import tempfile
from pathlib import Path

from pyspark.sql import SparkSession

COLUMNS = "id BIGINT, day DATE, x DOUBLE, small FLOAT, colour STRING, label STRING"
MERGE_ON_READ = ", ".join(
    f"'write.{operation}.mode'='merge-on-read'" for operation in ("delete", "update", "merge")
)
VECTORS = "'delta.enableDeletionVectors'='true', 'delta.enableChangeDataFeed'='true'"
TABLES = {
    "delta_vectors": f"PARTITIONED BY (day) TBLPROPERTIES ({VECTORS})",
    "delta_by_name": "PARTITIONED BY (colour) "
    f"TBLPROPERTIES ({VECTORS}, 'delta.columnMapping.mode'='name')",
    "delta_by_id": f"TBLPROPERTIES ({VECTORS}, 'delta.columnMapping.mode'='id')",
    "iceberg_deletes": f"PARTITIONED BY (colour) TBLPROPERTIES ({MERGE_ON_READ})",
    "iceberg_vectors": "PARTITIONED BY (month(day)) "
    f"TBLPROPERTIES ('format-version'='3', {MERGE_ON_READ})",
}


def rows(start, end):
    return f"""SELECT id, date_add(DATE '2026-01-31', CAST(id % 3 AS INT)) AS day,
        round(sin(id), 4) AS x, CAST(round(cos(3 * id), 2) AS FLOAT) AS small,
        CASE WHEN id % 7 = 0 THEN NULL WHEN id % 2 = 0 THEN 'red/é 5%' ELSE 'blue' END AS colour,
        IF(sin(id) + cos(3 * id) > 0, 'yes', 'no') AS label FROM range({start}, {end}, 1, 1)"""


def statements(name, table):
    is_delta = name.startswith("delta")
    yield f"INSERT INTO {table} {rows(0, 150)}"
    yield f"DELETE FROM {table} WHERE id % 10 = 3"
    yield f"DELETE FROM {table} WHERE id IN (4, 5)"
    yield f"UPDATE {table} SET x = x + 0.25 WHERE id % 25 = 1"
    yield (
        f"MERGE INTO {table} t USING ({rows(140, 170)}) s ON t.id = s.id "
        "WHEN MATCHED THEN UPDATE SET small = -s.small WHEN NOT MATCHED THEN INSERT *"
    )
    rewrite = (
        f"CALL ice.system.rewrite_data_files('{table}', options => map('rewrite-all', 'true'))"
    )
    yield f"OPTIMIZE {table}" if is_delta else rewrite
    if name != "delta_vectors":
        yield f"ALTER TABLE {table} RENAME COLUMN id TO key"
        yield f"ALTER TABLE {table} DROP COLUMN x"
        yield f"ALTER TABLE {table} ADD COLUMN x DOUBLE AFTER day"
        yield f"UPDATE {table} SET x = 0.5 WHERE key % 2 = 1"


def version_of(spark, name, table):
    if name.startswith("delta"):
        return spark.sql(f"DESCRIBE HISTORY {table} LIMIT 1").first().version
    return int(Path("db", name, "metadata", "version-hint.text").read_text())


def main(jars, archive):
    settings = {
        "spark.jars": ",".join(map(str, jars.glob("*.jar"))),
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.sql.shuffle.partitions": "1",
        "spark.databricks.delta.snapshotPartitions": "1",
        "spark.sql.extensions": "io.delta.sql.DeltaSparkSessionExtension,"
        "org.apache.iceberg.spark.extensions.IcebergSparkSessionExtensions",
        "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
        "spark.sql.catalog.ice": "org.apache.iceberg.spark.SparkCatalog",
        "spark.sql.catalog.ice.type": "hadoop",
        "spark.sql.catalog.ice.warehouse": ".",  # relative, so that the tables can be moved
    }
    spark = SparkSession.builder.master("local[1]").config(map=settings).getOrCreate()
    Path("rows").mkdir()
    for name, clauses in TABLES.items():
        kind = name.partition("_")[0]
        table = f"delta.`{Path('db', name).absolute()}`" if kind == "delta" else f"ice.db.{name}"
        spark.sql(f"CREATE TABLE {table} ({COLUMNS}) USING {kind} {clauses}")
        for statement in statements(name, table):
            spark.sql(statement).collect()
            found = spark.sql(f"SELECT * FROM {table}")
            texts = found.select([found[column].cast("string") for column in found.columns])
            path = Path("rows", f"{name}-{version_of(spark, name, table):02}.csv")
            with path.open("w", newline="", encoding="utf-8") as file:
                csv.writer(file).writerows([found.columns, *texts.collect()])
    spark.stop()
    with tarfile.open(archive, "w:gz") as packed:
        for folder in ("db", "rows"):
            packed.add(folder, filter=lambda item: None if item.name.endswith(".crc") else item)


if __name__ == "__main__":
    paths = [Path(argument).absolute() for argument in sys.argv[1:]]
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        main(*paths)
