from beam_jobs.convert import convert
from benchmarks.outputs import digests


def test_digests_see_records_order_and_vocabularies_but_not_shards_or_compression(tmp_path):
    def of(words, **options):
        return digests(tmp_path / convert({"w": words}, tmp_path / "out", text=["w"], overwrite=True, **options).path)

    plain = of(["a", "b", "b"])
    assert of(["a", "b", "b"], shards=2, compression_level=9) == plain
    assert dict(of(["b", "a", "b"]).items() - plain.items()).keys() == {"split train"}
    assert dict(of(["a", "c", "c"]).items() - plain.items()).keys() == {"vocabulary w"}
