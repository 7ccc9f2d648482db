"""Input formats. A new one is a subclass of `Format` and a line in this table."""

from shardmill.formats.arrow import Arrow
from shardmill.formats.avro import Avro
from shardmill.formats.base import Format
from shardmill.formats.coco import Coco
from shardmill.formats.csv import Csv
from shardmill.formats.documents import Documents
from shardmill.formats.images import Images
from shardmill.formats.json import Json
from shardmill.formats.jsonl import JsonLines
from shardmill.formats.parquet import Parquet
from shardmill.formats.text import PlainText
from shardmill.formats.tfrecord import TFRecords
from shardmill.formats.voc import Voc
from shardmill.formats.webdataset import WebDataset

FORMATS: dict[str, type[Format]] = {
    "csv": Csv,
    "text": PlainText,
    "documents": Documents,
    "images": Images,
    "json": Json,
    "jsonl": JsonLines,
    "parquet": Parquet,
    "avro": Avro,
    "arrow": Arrow,
    "tfrecord": TFRecords,
    "webdataset": WebDataset,
    "coco": Coco,
    "voc": Voc,
}
